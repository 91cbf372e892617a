// The parts of bench's text, which bench.cpp puts in order.
#pragma once

#include "base/units.h"
#include "result/bench/result.h"
#include "view/bench_words.h"
#include "view/text/text_table.h"

namespace rackgauge::bench_text {

// A dash stands for what is not known.
inline std::string response_cell(const StepResult& step, std::optional<double> nanoseconds) {
  return nanoseconds ? response_words(step, nanoseconds) : "-";
}
inline std::string rate_cell(double per_second) { return if_known(per_second) ? format_rate(per_second) : "-"; }

inline TextTable::Column number_column(std::string_view heading, size_t width = 8) {
  return {std::string(heading), TextTable::kRight, width};
}

// The table of steps. Its columns and their widths follow from the plan alone, so a row can be shown as soon as its
// step has finished.
class StepTable {
 public:
  StepTable(const BenchResult& run, Style style);

  std::string heading() const;
  // The row of a started step, and beneath it one for each direction if both ends offered load.
  std::string row(size_t index, std::string_view mark = {}) const;
  // The heading, and those steps in order of rate, with each knee and each highest rate within the SLO marked.
  std::string sorted(std::vector<size_t> steps) const;

 private:
  const BenchResult& run_;
  Style style_;
  TextTable steps_;
  TextTable directions_;
};

// One step from close up. Each is empty if the step has nothing to show.
std::string percentile_table(const StepResult& step, Style style);
std::string worker_table(const StepResult& step, Style style);
std::string counter_table(const BenchResult& run, size_t index, Style style);

// What the run found, in a few lines: each size's peak and knee, the outcome, and the findings.
std::string answer(const BenchResult& run, Style style);

}  // namespace rackgauge::bench_text
