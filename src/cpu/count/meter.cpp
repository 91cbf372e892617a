#include "cpu/count/meter.h"

#include <map>
#include <numeric>

#include "base/text.h"
#include "cpu/layout.h"

namespace rackgauge::cpu {
namespace {

bool must_be_apart(MetricEntry::Apart rule, const SystemFiles& files) {
  using Apart = MetricEntry::Apart;
  return rule == Apart::kAlways || (rule == Apart::kWithWatchdog && watchdog_is_on(files)) ||
         (rule == Apart::kWithSmt && smt_is_on(files));
}

// A hybrid has a metric for each kind of core, and the same name then means different counters.
std::string key_of(const Event& event, const Metric& metric) {
  const bool narrowed = metric.entry->pmu.starts_with("cpu_") && event.name.find('/') == std::string::npos &&
                        !event.encodings.empty() && event.encodings.front().pmu == metric.entry->pmu;
  return narrowed ? metric.entry->pmu + '/' + event.name + '/' : event.name;
}

std::vector<Company> companies_for(std::vector<Company> companies, std::span<const Metric> metrics,
                                   const SystemFiles& files) {
  for (const Metric& metric : metrics) {
    const bool apart = must_be_apart(metric.entry->apart, files);
    companies.emplace_back();
    for (Event event : metric.inputs()) {
      if (apart) companies.emplace_back();
      event.name = key_of(event, metric);
      companies.back().push_back(std::move(event));
    }
  }
  return companies;
}

}  // namespace

Meter::Meter(std::vector<Company> events, std::vector<Metric> metrics, const Target& target, const Catalog& catalog,
             Kernel& kernel)
    : metrics_(std::move(metrics)),
      asked_for_(std::transform_reduce(events.begin(), events.end(), size_t{0}, std::plus(),
                                       [](const Company& company) { return company.size(); })),
      counters_(companies_for(std::move(events), metrics_, catalog.files()), target, catalog, kernel) {}

void Meter::start() {
  counters_.start();
  started_ = last_reading_ = monotonic_ns();
}

Sample Meter::next_interval() {
  const Nanos start = std::exchange(last_reading_, monotonic_ns());
  counters_.read();
  return sample_of(counters_.last_interval(), start - started_, last_reading_ - start);
}

Sample Meter::sample_of(std::vector<Figure> counts, Nanos start, Nanos length) const {
  Sample sample{start, length};
  std::map<std::string, const Figure*> for_metrics;
  for (size_t index = 0; index < counts.size(); ++index) {
    Figure& count = counts[index];
    const std::string key = to_lower(count.name);
    const bool is_shown = index < asked_for_ || (key != kDurationTime && !counters_.repeats_an_earlier_event(index));
    if (key == kDurationTime)
      count = {.name = count.name, .unit = count.unit, .value = to_seconds(length), .running_share = 1};
    if (index >= asked_for_) for_metrics.emplace(key, &count);
    if (is_shown) sample.counts.push_back(count);
  }
  for (const Metric& metric : metrics_) {
    sample.metrics.push_back(metric.evaluate([&](const Event& event) {
      const auto found = for_metrics.find(to_lower(key_of(event, metric)));
      return found == for_metrics.end() ? nullptr : found->second;
    }));
  }
  return sample;
}

}  // namespace rackgauge::cpu
