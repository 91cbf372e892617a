// A bench result's place on the page: its name, and its steps with their numbers and links.
#pragma once

#include <span>

#include "result/bench/result.h"
#include "view/html/page.h"
#include "view/html/plot.h"

namespace rackgauge::html {

struct ShownStep {
  const StepResult* operator->() const { return result; }
  std::optional<double> rate() const { return if_known(result->ops_per_s); }
  std::optional<double> bandwidth() const { return if_known(result->bytes_per_s); }
  // "step 7: 64 B at 1.20M ops/s".
  std::string label() const;

  const StepResult* result;
  size_t number;  // From 1, as in the terminal's table.
  bool unfinished;
  std::string view;  // The id of its details; empty if the page has no room for them.
};

struct ShownRun {
  ShownRun(std::string run_name, const BenchResult& run);

  const BenchResult* operator->() const { return result; }
  const ShownStep* focus() const { return result->focus ? &steps[result->focus->step] : nullptr; }

  std::string name;
  const BenchResult* result;
  std::vector<ShownStep> steps;  // The unfinished one is the last.
  std::vector<uint64_t> sizes;   // Each once, from the smallest.
  // The limits on the response time, from --slo and --require: as lines across a chart, and the statistics they limit.
  std::vector<Rule> limit_rules;
  std::vector<Statistic> limited_statistics;
};

// The limits of all the runs, each once.
std::vector<Rule> limit_rules(std::span<const ShownRun> runs);

// Empty for 0, which stands for a size that is not known.
std::string message_size_text(uint64_t size);

}  // namespace rackgauge::html
