#include "bench/explain/counter_watch.h"

#include <cmath>

#include "cpu/count/meter.h"
#include "stats/interval_series.h"

namespace rackgauge {
namespace {

constexpr size_t kMostReadings = 2 * IntervalSeries::kMaxIntervals + 48;
// Without a spare CPU: how long before the window the thread reads, and how seldom within it.
constexpr Nanos kAheadOfWindow = 10 * kMillisecond;
constexpr Nanos kSeldom = 10 * kSecond;
constexpr auto kEvents = std::to_array<Named<const char*>>(
    {{"cycles", "cycles"}, {"instructions", "instructions"}, {"cache_misses", "cache-misses"}});

CounterFigure figure_of(const cpu::Figure& figure, std::string_view name, bool is_metric) {
  return {std::string(name), is_metric, figure.value,
          figure.obstacle ? figure.obstacle->cause + "; " + figure.obstacle->remedy : ""};
}

}  // namespace

struct CounterWatch::Hardware {
  explicit Hardware(const CountedEnd& end) : catalog({end.files}), meter(open(end)) { meter.start(); }

  cpu::Meter open(const CountedEnd& end) {
    cpu::Literals literals(catalog);
    literals.set("#core_wide", 0);
    std::vector<cpu::Metric> metrics;
    std::vector<cpu::Problem> problems;
    for (const std::string_view name :
         end.metrics.empty() ? std::vector<std::string_view>() : split(end.metrics, ',')) {
      try {
        std::ranges::move(cpu::Metrics(catalog, literals).select({{std::string(name)}}, problems),
                          std::back_inserter(metrics));
      } catch (const Error& error) {
        unknown.push_back({.name = std::string(name), .is_metric = true, .reason = error.what()});
      }
    }
    cpu::EventGroup events;
    for (const auto& event : kEvents) events.push_back(catalog.get(event.value));
    return {{events}, std::move(metrics), {.tasks = {gettid()}, .with_children = true}, catalog};
  }

  cpu::Catalog catalog;
  EndCounters unknown;
  cpu::Meter meter;
};

CounterWatch::CounterWatch(CountedEnd end, Nanos warmup, const Topology& topology, std::optional<unsigned> spare_cpu)
    : end_(std::move(end)),
      workers_read_(!spare_cpu),
      registry_(workers_read_ ? [this](size_t worker) { return take_workers_reading(worker); }
                              : ThreadRegistry::SelfReading()),
      kernel_(end_),
      kernel_figures_(kernel_.describe()),
      latest_usage_(end_.cpus.size()),
      period_(IntervalSeries::kBaseLength),
      thread_([this, &topology, spare_cpu] {
        try {
          if (spare_cpu) topology.prefer_for_this_thread(*spare_cpu);
          run();
        } catch (const std::exception&) {
          failure_ = std::current_exception();
        }
      }) {
  try {
    const std::scoped_lock lock(mutex_);
    hardware_ = std::make_unique<Hardware>(end_);
    take_reading();
    origin_ = monotonic_ns() + warmup;
    changed_.notify_all();
  } catch (...) {
    stop();
    throw;
  }
}

CounterWatch::~CounterWatch() { stop(); }

void CounterWatch::stop() {
  std::unique_lock lock(mutex_);
  if (std::exchange(stopping_, true)) return;
  changed_.notify_all();
  lock.unlock();
  thread_.join();
}

void CounterWatch::run() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return stopping_ || origin_ != kNever; });
  if (origin_ == kNever) return;
  Nanos next = workers_read_ ? origin_ - kAheadOfWindow : origin_;
  if (workers_read_ && next < monotonic_ns()) next = origin_ + kSeldom;
  while (true) {
    const bool stopped =
        changed_.wait_for(lock, std::chrono::nanoseconds(next - monotonic_ns()), [&] { return stopping_; });
    take_reading();
    if (stopped) return;
    const Nanos period = workers_read_ ? std::max(period_, kSeldom) : period_;
    next = std::max(next_edge(period), origin_ + period);
  }
}

Nanos CounterWatch::next_edge(Nanos period) const {
  const Nanos now = monotonic_ns();
  return now < origin_ ? origin_ : origin_ + ((now - origin_) / period + 1) * period;
}

void CounterWatch::take_reading() {
  Reading reading{monotonic_ns(), kernel_.read(registry_)};
  for (const cpu::Figure& count : hardware_->meter.read_totals()) reading.values.push_back(count.value);
  keep(std::move(reading));
}

// The last worker to report completes a reading.
Nanos CounterWatch::take_workers_reading(size_t worker) {
  const ThreadUsage usage = ThreadUsage::of_this_thread();
  const std::scoped_lock lock(mutex_);
  if (stopping_) return kNever;
  latest_usage_.at(worker) = usage;
  reported_.insert(worker);
  const Nanos now = monotonic_ns();
  if (reported_.size() == latest_usage_.size()) {
    reported_.clear();
    const bool is_due = now < origin_ + period_ || now - readings_.back().time >= period_ / 2;
    if (is_due) keep({now, kernel_.read_quickly(registry_.threads(), latest_usage_), true});
  }
  return next_edge(period_) - now;
}

void CounterWatch::keep(Reading reading) {
  // A partial reading may hold some workers' counts from before the last whole one.
  for (size_t counter = 0; reading.is_partial && counter < reading.values.size(); ++counter) {
    if (reading.values[counter])
      reading.values[counter] = std::max(reading.values[counter], readings_.back().values[counter]);
  }
  readings_.push_back(std::move(reading));
  if (readings_.size() <= kMostReadings) return;
  period_ *= 2;
  // Every other reading of each kind goes, except those from before the window and from its start, and the latest.
  std::array<bool, 2> drops{};
  std::erase_if(readings_, [&, latest = readings_.back().time](const Reading& each) {
    if (each.time < origin_ + IntervalSeries::kBaseLength / 2 || each.time == latest) return false;
    const bool is_seldom = workers_read_ && !each.is_partial && period_ <= kSeldom;
    bool& drop = drops[each.is_partial ? 1 : 0];
    return (drop = !drop) && !is_seldom;
  });
}

std::optional<double> CounterWatch::gain(size_t counter, Nanos start, Nanos end) const {
  const auto value_at = [&](Nanos time) -> std::optional<double> {
    const auto has_counter = [&](const Reading& reading) {
      return !reading.is_partial || (counter < reading.values.size() && reading.values[counter]);
    };
    const auto edge = std::ranges::lower_bound(readings_, time, {}, &Reading::time);
    const auto after = std::find_if(edge, readings_.end(), has_counter);
    // The first and the last reading are whole.
    if (after == readings_.end()) return readings_.back().values[counter];
    if (after == readings_.begin()) return after->values[counter];
    const Reading& before = *std::find_if(std::reverse_iterator(edge), readings_.rend(), has_counter);
    if (!before.values[counter] || !after->values[counter]) return std::nullopt;
    return std::lerp(*before.values[counter], *after->values[counter],
                     static_cast<double>(time - before.time) / static_cast<double>(after->time - before.time));
  };
  const std::optional<double> first = value_at(start);
  const std::optional<double> last = value_at(end);
  // Rounded at the edges, so that the intervals add up to the total.
  if (!first || !last || *last < *first) return std::nullopt;
  return std::round(*last) - std::round(*first);
}

EndCounters CounterWatch::figures_between(Nanos start, Nanos end) const {
  EndCounters figures = kernel_figures_;
  size_t counter = 0;
  for (CounterFigure& figure : figures) figure.total = gain(counter++, start, end);
  std::vector<cpu::Figure> counts = hardware_->meter.totals();
  for (cpu::Figure& count : counts) count.value = gain(counter++, start, end);
  const cpu::Interval sample = hardware_->meter.make_interval(std::move(counts), 0, end - start);
  for (size_t index = 0; index < kEvents.size(); ++index) {
    figures.push_back(figure_of(sample.counts[index], kEvents[index].name, false));
    if (end_.cpus.empty()) figures.back() = {.name = figures.back().name, .reason = kernel_figures_.front().reason};
  }
  for (const cpu::Figure& metric : sample.metrics) figures.push_back(figure_of(metric, metric.name, true));
  figures.insert(figures.end(), hardware_->unknown.begin(), hardware_->unknown.end());
  return figures;
}

EndCounters CounterWatch::figures(const Window& window) const {
  if (failure_) std::rethrow_exception(failure_);
  const Nanos end = window.start + window.length;
  EndCounters figures = figures_between(window.start, end);
  for (uint64_t index = 0; index < window.intervals; ++index) {
    const Nanos start = window.start + static_cast<Nanos>(index) * window.interval;
    const EndCounters part = figures_between(start, index + 1 < window.intervals ? start + window.interval : end);
    for (size_t counter = 0; counter < figures.size(); ++counter) {
      if (figures[counter].total) figures[counter].intervals.push_back(part[counter].total);
    }
  }
  for (CounterFigure& figure : figures) {
    if (figure.total) figure.reason.clear();
    if (!figure.total && figure.reason.empty()) figure.reason = "this counter was not read throughout the step";
  }
  return figures;
}

}  // namespace rackgauge
