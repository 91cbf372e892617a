// A bench result's place on the page, and the pieces that this directory's files draw for each other.
#pragma once

#include <set>

#include "base/units.h"
#include "result/bench/result.h"
#include "view/bench_words.h"
#include "view/html/page.h"
#include "view/html/plot.h"

namespace rackgauge::html {

struct ShownStep {
  const StepResult* operator->() const { return result; }
  uint64_t size() const { return result->request.size; }
  std::optional<double> target() const { return result->target_ops_per_s; }
  std::optional<double> rate() const { return if_known(result->ops_per_s); }
  std::optional<double> bandwidth() const { return if_known(result->bytes_per_s); }
  Percentiles quiet_times() const { return result->quiet.value_or(Quiet()).response_ns; }
  std::string response_text(std::optional<double> time) const { return response_words(*result, time); }
  // Empty unless both ends offered load.
  std::span<const DirectionResult> directions_apart() const {
    return result->directions.size() > 1 ? result->directions : std::span<const DirectionResult>();
  }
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
  // Each size's steps in order of rate, or as they ran if the run has only one rate. The unfinished one is the last.
  std::vector<const ShownStep*> by_rate() const;
  // In bits on a network. Empty if it is not known.
  std::string bandwidth_text(double bytes_per_s) const;

  std::string name;
  std::string legend;  // The name where several runs overlay, and else empty.
  size_t colour = 0;
  const BenchResult* result;
  std::vector<ShownStep> steps;  // The unfinished one is the last.
  std::set<uint64_t> sizes;
  // The limits on the response time, from --slo and --require: as lines across a chart, and the statistics they limit.
  std::vector<Rule> limit_rules;
  std::vector<Statistic> limited_statistics;
};

// Empty for 0, which stands for a size that is not known.
inline std::string message_size_text(uint64_t size) { return size > 0 ? format_size(size) : ""; }

Verdict bench_verdict(const ShownRun& run);
// The figures that both runs have, and how much each changed.
Html differences(const ShownRun& base, const ShownRun& other);

Html step_table(const ShownRun& run);
Html time_table(const ShownStep& step);
Html worker_table(const ShownStep& step);

// A point in the middle of each of the step's intervals. The line breaks between turns.
Line over_time(const ShownStep& step, Line line,
               const std::function<std::optional<double>(const IntervalResult&)>& value_in);
// Response, quiet, service and lag.
Plot step_percentiles(const ShownStep& step, const ShownRun& run);
Html charts_across_steps(std::span<const ShownRun> runs);

Html flag_tags(const ShownStep& step);
// The sentence that says whose fault a step's tail was, and the shares as a bar.
Html tail_paragraph(const ShownStep& step, std::string_view lead);
// The bar, and the largest share, for a table.
Html tail_cell(const ShownStep& step);
// Latency over time with the stalls, the counters beneath it, and their totals beside it.
Html step_view(const ShownStep& step, const ShownRun& run, bool with_verdict);

}  // namespace rackgauge::html
