#include "cpu/count/meter.h"

#include <cmath>
#include <numeric>

namespace rackgauge::cpu {
namespace {

bool forbids_grouping(MetricEntry::GroupConstraint rule, const SystemFiles& files) {
  using GroupConstraint = MetricEntry::GroupConstraint;
  return rule == GroupConstraint::kAlways || (rule == GroupConstraint::kWithWatchdog && watchdog_is_on(files)) ||
         (rule == GroupConstraint::kWithSmt && smt_is_on(files));
}

// A hybrid has a metric for each kind of core, and the same name then means different counters.
std::string key_of(const Event& event, const Metric& metric) {
  const bool narrowed = metric.entry->pmu.starts_with("cpu_") && event.name.find('/') == std::string::npos &&
                        !event.encodings.empty() && event.encodings.front().pmu == metric.entry->pmu;
  return narrowed ? metric.entry->pmu + '/' + event.name + '/' : event.name;
}

std::vector<EventGroup> with_metric_groups(std::vector<EventGroup> event_groups, std::span<const Metric> metrics,
                                           const SystemFiles& files) {
  for (const Metric& metric : metrics) {
    const bool apart = forbids_grouping(metric.entry->constraint, files);
    event_groups.emplace_back();
    for (Event event : metric.inputs()) {
      if (apart) event_groups.emplace_back();
      event.name = key_of(event, metric);
      event_groups.back().push_back(std::move(event));
    }
  }
  return event_groups;
}

}  // namespace

Meter::Meter(std::vector<EventGroup> events, std::vector<Metric> metrics, const Target& target, const Catalog& catalog,
             Kernel& kernel)
    : metrics_(std::move(metrics)),
      asked_for_(std::transform_reduce(events.begin(), events.end(), size_t{0}, std::plus(),
                                       [](const EventGroup& event_group) { return event_group.size(); })),
      counters_(with_metric_groups(std::move(events), metrics_, catalog.files()), target, catalog, kernel) {}

void Meter::start() {
  counters_.start();
  started_ = last_reading_ = monotonic_ns();
}

Interval Meter::next_interval() {
  const Nanos start = std::exchange(last_reading_, monotonic_ns());
  counters_.read();
  Interval interval = make_interval(counters_.last_interval(), start - started_, last_reading_ - start);
  add_cpus(interval, counters_.last_interval_by_cpu());
  return interval;
}

Interval Meter::total() const {
  Interval interval = make_interval(counters_.total(), 0, last_reading_ - started_);
  add_cpus(interval, counters_.total_by_cpu());
  return interval;
}

void Meter::add_cpus(Interval& interval, std::map<unsigned, std::vector<Figure>> counts) const {
  for (auto& [cpu, figures] : counts) {
    Interval part = make_interval(std::move(figures), interval.start, interval.length, cpu);
    // The tool events belong to no CPU. perf lists them with the first.
    if (!interval.cpus.empty())
      std::erase_if(part.counts, [](const Figure& count) { return is_tool_event(to_lower(count.name)); });
    interval.cpus.push_back({cpu, std::move(part.counts), std::move(part.metrics)});
  }
}

Figure Meter::tool_figure(const Figure& count, Nanos length) const {
  const std::string name = to_lower(count.name);
  Figure figure{.name = count.name,
                .unit = count.unit,
                .value = name == kDurationTime ? to_seconds(length)
                         : name == kUserTime   ? user_s_
                                               : system_s_};
  if (figure.value) {
    figure.running_share = 1;
    figure.running_ns = std::round(*figure.value * kSecond);
  } else {
    figure.obstacle = {Obstacle::Code::kUndefined, "this time is known only for a command, once it has ended",
                       "count task-clock, which is the sum of user and system time"};
  }
  return figure;
}

Interval Meter::make_interval(std::vector<Figure> counts, Nanos start, Nanos length,
                              std::optional<unsigned> cpu) const {
  Interval sample{start, length};
  std::map<std::string, const Figure*> for_metrics;
  for (size_t index = 0; index < counts.size(); ++index) {
    if (cpu && !counters_.belongs_to(*cpu, index)) continue;
    Figure& count = counts[index];
    const std::string key = to_lower(count.name);
    const bool is_shown = index < asked_for_ || (!is_tool_event(key) && !counters_.repeats_an_earlier_event(index));
    if (is_tool_event(key)) count = tool_figure(count, length);
    if (index >= asked_for_) for_metrics.emplace(key, &count);
    if (is_shown) sample.counts.push_back(count);
  }
  for (const Metric& metric : metrics_) {
    const auto count_of = [&](const Event& event) {
      const auto found = for_metrics.find(to_lower(key_of(event, metric)));
      return found == for_metrics.end() ? nullptr : found->second;
    };
    if (!cpu || std::ranges::all_of(metric.inputs(), [&](const Event& event) { return count_of(event) != nullptr; }))
      sample.metrics.push_back(metric.evaluate(count_of));
  }
  return sample;
}

}  // namespace rackgauge::cpu
