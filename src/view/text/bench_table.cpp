#include "view/bench_words.h"
#include "view/text/bench.h"

namespace rackgauge::bench_text {
namespace {

constexpr size_t kTimeWidth = 7;
// The step, size and target, which a direction's name spans.
constexpr size_t kLoadWidth = 21;
// The achieved rate and the bandwidth, with the gap before each.
constexpr size_t kCarriedWidth = 24;

std::vector<TextTable::Column> with_figures(std::vector<TextTable::Column> columns, const PlanRecord& plan) {
  columns.insert(columns.end(), {number_column("achieved/s"), number_column("bandwidth", 12),
                                 number_column("p50", kTimeWidth + 1), number_column("p99", kTimeWidth),
                                 number_column("p99.9", kTimeWidth), number_column("max", kTimeWidth)});
  if (!plan.bw_only) {
    columns.insert(columns.end(),
                   {number_column("p50", kTimeWidth + 1), number_column("p99", kTimeWidth), number_column("share", 5)});
  }
  columns.push_back({" flags"});
  return columns;
}

// Of a step, or of one of its directions.
void add_figures(TextTable::Row& cells, const BenchResult& run, const StepResult& step, const auto& carried) {
  const Percentiles response = carried.response_ns.value_or(Percentiles());
  cells.insert(cells.end(), {rate_cell(carried.ops_per_s),
                             if_known(carried.bytes_per_s) ? bandwidth_words(run, carried.bytes_per_s) : "-",
                             response_cell(step, response.p50), response_cell(step, response.p99),
                             response_cell(step, response.p99_9), response_cell(step, response.max)});
}

}  // namespace

StepTable::StepTable(const BenchResult& run, Style style)
    : run_(run),
      style_(style),
      steps_(with_figures({number_column("step", 4), number_column("size", 7), number_column("target/s")}, run.plan), 0,
             1),
      directions_(with_figures({number_column("", kLoadWidth)}, run.plan), 0, 1) {}

std::string StepTable::heading() const {
  const std::string_view groups =
      run_.plan.bw_only ? "---- not timed (--bw-only) ----" : "--- response time, from due ---  ------- quiet -------";
  return fmt::format("{:{}}  {}\n", "", kLoadWidth + kCarriedWidth, groups) + steps_.heading(style_);
}

std::string StepTable::row(size_t index, std::string_view mark) const {
  const StepResult& step = run_.started_step(index);
  TextTable::Row cells = {std::to_string(index + 1), step.request.size > 0 ? format_size(step.request.size) : "-",
                          step.target_ops_per_s ? format_rate(*step.target_ops_per_s) : "unpaced"};
  add_figures(cells, run_, step, step);
  if (!run_.plan.bw_only) {
    const Percentiles quiet = step.quiet.value_or(Quiet()).response_ns;
    const std::string share = quiet_share_words(step.quiet);
    cells.insert(cells.end(),
                 {response_cell(step, quiet.p50), response_cell(step, quiet.p99), share.empty() ? "-" : share});
  }
  cells.push_back(fmt::format(" {}{}{}", style_.good(mark), mark.empty() ? "" : " ", style_.caution(flag_names(step))));
  if (step.lost() > 0) {
    const auto lost = static_cast<double>(step.lost());
    cells.back() += fmt::format("{}{} lost", step.flags.empty() ? "" : ", ",
                                format_percent(lost / (lost + static_cast<double>(step.ops))));
  }
  std::string text = steps_.line(cells);
  if (step.directions.size() < 2) return text;
  for (const DirectionResult& direction : step.directions) {
    cells = {std::string(direction_name(direction.from))};
    add_figures(cells, run_, step, direction);
    text += directions_.line(cells);
  }
  return text;
}

std::string StepTable::sorted(std::vector<size_t> steps) const {
  std::map<size_t, std::string_view> marks;
  for (const Curve& curve : run_.curves) {
    if (const std::optional<size_t> step = curve.knee_step()) marks[*step] = "<- knee";
    if (const std::optional<size_t> step = curve.slo_step()) marks[*step] = "<- slo";
  }
  std::string text = heading();
  for (const size_t index : in_order_of_rate(run_, std::move(steps))) text += row(index, marks[index]);
  return text;
}

}  // namespace rackgauge::bench_text
