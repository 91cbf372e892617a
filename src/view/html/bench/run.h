// A saved bench result, with what it leaves unsaid worked out: a hand-made one has only the documented keys.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "view/html/page.h"
#include "view/html/plot.h"

namespace rackgauge::html {

struct SavedStep {
  bool has_flag(std::string_view name) const;
  // "step 7: 64 B at 1.20M ops/s".
  std::string label() const;
  std::optional<double> response(std::string_view statistic) const { return saved["response_ns"][statistic].number(); }

  Field saved;
  size_t number;  // From 1, as in the terminal's table.
  double size;
  std::optional<double> target;
  std::optional<double> rate;
  std::optional<double> bandwidth;
  bool unfinished = false;
  bool is_typical = true;  // Among repeats, only the one with the median bandwidth is, or if paced the median p99.
  std::string view;        // The id of its details; empty if the page has no room for them.
};

// The knee, or the highest rate within the --slo.
struct Landmark {
  double rate;
  double size;
  std::optional<size_t> step;
};

struct SavedCurve {
  double size;
  std::optional<Landmark> knee;
  std::optional<Landmark> slo;
  bool missed_slo = false;
};

// On the response time, from --slo or --require.
struct LatencyLimit {
  std::string label;
  std::string statistic;
  double ns;
};

struct SavedRun {
  explicit SavedRun(const Result& result);

  // The step that the verdict is about.
  const SavedStep* focus() const { return steps.empty() ? nullptr : &steps[focus_index]; }
  std::vector<Rule> limit_rules() const;

  std::string name;
  Field document;
  std::vector<SavedStep> steps;
  std::vector<double> sizes;
  std::vector<SavedCurve> curves;
  std::string slo;  // As it was typed.
  std::vector<LatencyLimit> limits;
  size_t focus_index = 0;
};

}  // namespace rackgauge::html
