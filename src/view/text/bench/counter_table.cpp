#include "view/text/bench/counter_table.h"

#include "base/units.h"

namespace rackgauge {
namespace {

std::string cells_of(const EndCounters& counters, const CounterFigure& like, uint64_t ops) {
  const auto figure = std::ranges::find_if(
      counters, [&](const CounterFigure& each) { return each.name == like.name && each.is_metric == like.is_metric; });
  if (figure == counters.end() || !figure->total) return fmt::format("{:>11}{:>11}", "-", "");
  const auto text_of = [&](double value) {
    if (like.name.ends_with("_ns")) return format_time(value);
    return value >= 1000 ? format_rate(value) : fmt::format("{:.3g}", value);
  };
  const bool has_share = !like.is_metric && ops > 0 && *figure->total > 0;
  return fmt::format("{:>11}{:>11}", text_of(*figure->total),
                     has_share ? text_of(*figure->total / static_cast<double>(ops)) : "");
}

}  // namespace

std::string counter_table(const RunResult& run, size_t step_index, Style style) {
  const StepResult& step = run.steps[step_index];
  if (step.client_counters.empty()) return {};
  const std::string title = run.steps.size() == 1 ? "counters" : fmt::format("counters of step {}", step_index + 1);
  std::string text =
      style.bold(fmt::format("{:<30}{:>11}{:>11}{:>11}{:>11}", title, "client", "per op", "server", "per op")) + '\n';
  for (const CounterFigure& figure : step.client_counters) {
    const std::string cells =
        cells_of(step.client_counters, figure, step.ops) + cells_of(step.server_counters, figure, step.ops);
    const bool is_empty = cells.find_first_not_of(" -") == std::string::npos;
    if (is_empty && !figure.is_metric) continue;
    if (figure.name == "worst_run_queue_wait_ns" && step.threads() == 1) continue;
    std::string label =
        figure.name.substr(0, figure.name.size() - (!figure.is_metric && figure.name.ends_with("_ns") ? 3 : 0));
    if (!figure.is_metric) std::ranges::replace(label, '_', ' ');
    text +=
        fmt::format("{:<30}{}\n", label, is_empty ? figure.reason : cells.substr(0, cells.find_last_not_of(' ') + 1));
  }
  return text;
}

}  // namespace rackgauge
