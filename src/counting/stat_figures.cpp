#include "counting/stat_figures.h"

namespace rackgauge::cpu {
namespace {

constexpr const char* kDefaultEvents = "task-clock,context-switches,cpu-migrations,page-faults";
// What perf adds for each -d.
constexpr std::array kDetailedEvents = {
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses"};

std::vector<StatFigure> stored_figures(std::vector<Figure> figures) {
  std::vector<StatFigure> stored;
  stored.reserve(figures.size());
  for (Figure& figure : figures) {
    stored.push_back({.name = std::move(figure.name),
                      .value = figure.value,
                      .unit = std::move(figure.unit),
                      .running_share = figure.running_share,
                      .scaled = figure.is_scaled,
                      .attention = figure.attention,
                      .unavailable = as_unavailable(figure.obstacle),
                      .note = std::move(figure.note),
                      .running_ns = figure.running_ns,
                      .user_mode_only = figure.is_user_mode_only});
  }
  return stored;
}

}  // namespace

Selection select_figures(const StatPlan& plan, const Target& target, const Catalog& catalog, EventTables& tables,
                         Observer& observer) {
  using Names = std::vector<std::string>;
  const bool by_default = plan.event_lists.empty() && plan.metrics.empty() && !plan.counts_nothing;
  Literals literals(catalog);
  literals.set("#core_wide", target.is_core_wide(catalog.files()) ? 1 : 0);
  Selection chosen;
  const auto add = [&](std::string_view list) {
    std::ranges::move(catalog.get_list(list), std::back_inserter(chosen.groups));
  };
  look_up_in_tables(plan.sources, catalog, tables, observer, [&](std::vector<Problem>& problems) {
    for (const std::string& list : by_default ? Names{kDefaultEvents} : plan.event_lists) add(list);
    chosen.metrics = Metrics(catalog, literals)
                         .select(by_default ? Names{"cpus_used", "ipc", "branch_miss_ratio"} : plan.metrics, problems);
  });
  if (by_default) {
    // The CPU's own event under the name that everybody knows, so that it shares its counter with the metrics.
    const auto own = [&](const char* metric, const char* name) {
      const MetricEntry& entry = catalog.builtin().metrics.find(metric)->second;
      Event event = Formula(entry.formula, entry, catalog, literals).inputs().front();
      event.name = name;
      return event;
    };
    chosen.groups.push_back({own("cycles", "cycles"), own("instructions", "instructions")});
    chosen.groups.push_back({own("branches", "branches"), own("branch_misses", "branch-misses")});
  }
  for (const char* list : std::span(kDetailedEvents).first(std::min(plan.detail, kDetailedEvents.size()))) add(list);
  if (plan.counts_nothing) add(kDurationTime);
  return chosen;
}

StatInterval as_stored(Interval interval) {
  StatInterval stored{interval.start, interval.length, stored_figures(std::move(interval.counts)),
                      stored_figures(std::move(interval.metrics))};
  for (CpuFigures& cpu : interval.cpus)
    stored.cpus.push_back({cpu.cpu, stored_figures(std::move(cpu.counts)), stored_figures(std::move(cpu.metrics))});
  return stored;
}

void check_coverage(std::optional<double> enabled_s, const CountedCommand& exit_info, Interval& total) {
  constexpr double kNextToNothing = 0.02;
  constexpr double kLongEnoughToTellS = 0.05;
  const double used_s = *exit_info.user_s + *exit_info.system_s;
  if (!enabled_s || *enabled_s >= used_s / 2) return;
  for (std::vector<Figure>* figures : {&total.counts, &total.metrics}) {
    for (Figure& figure : *figures) {
      if (!figure.value || is_tool_event(figure.name)) continue;
      if (*enabled_s < kNextToNothing * used_s) {
        figure = {.name = figure.name,
                  .unit = figure.unit,
                  .obstacle = Obstacle{Obstacle::Code::kForbidden,
                                       "the kernel ended the counting at once, as it does for a setuid program",
                                       "run rackgauge as the user that the command becomes"}};
      } else if (used_s > kLongEnoughToTellS) {
        figure.note = "under half of the command's CPU time was counted; the kernel leaves out setuid programs";
      }
    }
  }
}

}  // namespace rackgauge::cpu
