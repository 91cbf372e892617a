#include "counting/stat.h"

#include "cpu/count/meter.h"

namespace rackgauge::cpu {
namespace {

constexpr const char* kDefaultEvents = "task-clock,context-switches,cpu-migrations,page-faults";
constexpr size_t kMaxKeptFigures = 2'000'000;
constexpr Nanos kRefreshPeriod = 10 * kMinute;

Meter open_meter(const StatPlan& plan, const Target& target, const Catalog& catalog, EventTables& tables,
                 Observer& observer) {
  const bool by_default = plan.event_lists.empty() && plan.metrics.empty();
  Literals literals(catalog);
  literals.set("#core_wide", target.is_core_wide(catalog.files()) ? 1 : 0);
  std::vector<EventGroup> groups;
  std::vector<Metric> metrics;
  look_up_in_tables(plan.sources, catalog, tables, observer, [&](std::vector<Problem>& problems) {
    using Names = std::vector<std::string>;
    for (const std::string& list : by_default ? Names{kDefaultEvents} : plan.event_lists)
      std::ranges::move(catalog.get_list(list), std::back_inserter(groups));
    metrics = Metrics(catalog, literals)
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
    groups.push_back({own("cycles", "cycles"), own("instructions", "instructions")});
    groups.push_back({own("branches", "branches"), own("branch_misses", "branch-misses")});
  }
  return {std::move(groups), std::move(metrics), target, catalog};
}

std::vector<StatFigure> as_stored(std::vector<Figure> figures) {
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
                      .note = std::move(figure.note)});
  }
  return stored;
}

// The kernel takes the counters off a process when it runs a setuid program, and they then read next to nothing.
void check_coverage(std::optional<double> enabled_s, const CountedCommand& exit_info, Interval& total) {
  constexpr double kNextToNothing = 0.02;
  constexpr double kLongEnoughToTellS = 0.05;
  const double used_s = *exit_info.user_s + *exit_info.system_s;
  if (!enabled_s || *enabled_s >= used_s / 2) return;
  for (std::vector<Figure>* figures : {&total.counts, &total.metrics}) {
    for (Figure& figure : *figures) {
      if (!figure.value || figure.name == kDurationTime) continue;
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

// Reads the counters at the end of each interval, until counting is over. Returns how the command ended, if there is
// one.
std::optional<CountedCommand> count_intervals(const StatPlan& plan, Child* child, Meter& meter, StatResult& result,
                                              const std::function<bool(Interval)>& on_interval) {
  Supervisor supervisor(plan.subject, child, plan.sources.files, result);
  meter.start();
  result.start_monotonic_ns = monotonic_ns();
  result.start_unix_ns = unix_ns();
  supervisor.start(result.start_monotonic_ns);
  Nanos next = result.start_monotonic_ns + plan.interval.value_or(kNever);
  Nanos last_read = result.start_monotonic_ns;
  for (bool over = false; !over;) {
    supervisor.wait(next);
    over = supervisor.is_over();
    const Nanos now = monotonic_ns();
    const bool ends_interval = over || now >= next;
    if (!ends_interval && now - last_read < kRefreshPeriod) continue;
    last_read = now;
    if (!ends_interval) {
      meter.refresh();
      continue;
    }
    Interval interval = meter.next_interval();
    if (!plan.interval || result.error) continue;
    // After a stall, the next interval ends on the original grid.
    next += (std::max<Nanos>(now - next, 0) / *plan.interval + 1) * *plan.interval;
    if (!on_interval(std::move(interval)) && child == nullptr) over = true;
  }
  return supervisor.program();
}

}  // namespace

void run_stat(const StatPlan& plan, Child* child, StatResult& result, Observer& observer,
              const std::function<bool()>& has_reader) {
  const Catalog catalog(plan.sources);
  result.host = HostInfo::read(catalog.files());
  const Target target = plan.subject.target(child, catalog.files());
  result.target = target.description;
  Meter meter = open_meter(plan, target, catalog, result, observer);

  Rows<StatInterval> kept;
  size_t figures = 0;
  result.program = count_intervals(plan, child, meter, result, [&](Interval interval) {
    figures += interval.counts.size() + interval.metrics.size();
    StatInterval& newest = result.intervals.add({interval.start, interval.length, as_stored(std::move(interval.counts)),
                                                 as_stored(std::move(interval.metrics))});
    observer.result_grew();
    if (plan.keep_intervals && figures <= kMaxKeptFigures) kept.add(std::move(newest));
    if (plan.keep_intervals && figures > kMaxKeptFigures) ++result.intervals_dropped;
    result.intervals = {};
    return has_reader();
  });
  result.intervals = std::move(kept);
  if (result.error) return;

  meter.look_for_holders(catalog.files());
  Interval total = meter.total();
  if (target.starts_at_exec) check_coverage(meter.longest_enabled_s(), result.program.value(), total);
  result.window = total.length;
  result.counts = as_stored(std::move(total.counts));
  result.metrics = as_stored(std::move(total.metrics));
  for (std::vector<StatFigure>* totals : {&result.counts, &result.metrics}) {
    for (StatFigure& figure : *totals) {
      figure.kind = totals == &result.counts ? MetricType::kCounter : catalog.builtin().type(figure.name);
      figure.better = catalog.builtin().direction(figure.name);
    }
  }
}

}  // namespace rackgauge::cpu
