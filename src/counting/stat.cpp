#include "counting/stat.h"

#include "counting/run_means.h"
#include "counting/stat_figures.h"

namespace rackgauge::cpu {
namespace {

constexpr size_t kMaxKeptFigures = 2'000'000;
constexpr Nanos kRefreshPeriod = 10 * kMinute;

size_t figures_in(const StatInterval& interval) {
  size_t figures = interval.counts.size() + interval.metrics.size();
  for (const StatCpu& cpu : interval.cpus) figures += cpu.counts.size() + cpu.metrics.size();
  return figures;
}

class StatJob {
 public:
  StatJob(const StatPlan& plan, StatResult& result, Observer& observer, const StatHooks& hooks)
      : plan_(plan), result_(result), observer_(observer), hooks_(hooks), catalog_(plan.sources) {
    result.host = HostInfo::read(catalog_.files());
  }

  void run_once() {
    std::optional<StatInterval> total = count();
    result_.intervals = std::move(kept_);
    if (!total) return;
    result_.window = total->length;
    result_.counts = std::move(total->counts);
    result_.metrics = std::move(total->metrics);
    result_.cpus = std::move(total->cpus);
  }

  void run_repeatedly() {
    result_.repeat = plan_.repeat;
    RunMeans means;
    try {
      for (uint64_t run = 0; run < plan_.repeat && result_.status == Status::kOk; ++run) {
        const std::optional<StatInterval> total = count();
        // A run that was cut short would bend the means of the whole ones.
        if (total && (result_.status == Status::kOk || run == 0))
          means.add(*total, result_.program.value(), result_.command_failed());
      }
    } catch (const Error&) {
      means.store(result_);
      throw;
    }
    means.store(result_);
  }

  void describe_totals() {
    for (std::vector<StatFigure>* totals : {&result_.counts, &result_.metrics}) {
      for (StatFigure& figure : *totals) {
        figure.kind = totals == &result_.counts ? MetricType::kCounter : catalog_.builtin().type(figure.name);
        figure.better = catalog_.builtin().direction(figure.name);
      }
    }
  }

 private:
  // One run, whose start is given since that of the first. Nothing if its command could not be started.
  std::optional<StatInterval> count() {
    std::optional<Child> child;
    if (!plan_.subject.command.empty()) child = hooks_.make_child();
    Target target = plan_.subject.target(child ? &*child : nullptr, catalog_.files());
    target.by_cpu = plan_.by_cpu;
    if (!selection_) {
      result_.target = target.description;
      selection_ = select_figures(plan_, target, catalog_, result_, observer_);
    }
    Meter meter(selection_->groups, selection_->metrics, target, catalog_);
    const Nanos start = count_intervals(child ? &*child : nullptr, meter);
    if (result_.error) return std::nullopt;

    meter.look_for_holders(catalog_.files());
    if (result_.program) meter.set_command_times(result_.program->user_s, result_.program->system_s);
    Interval total = meter.total();
    if (target.starts_at_exec) check_coverage(meter.longest_enabled_s(), result_.program.value(), total);
    total.start = start - result_.start_monotonic_ns;
    return as_stored(std::move(total));
  }

  // Reads the counters at the end of each interval, until counting is over. Returns when it began.
  Nanos count_intervals(Child* child, Meter& meter) {
    Supervisor supervisor(plan_.subject, child, plan_.sources.files, result_);
    meter.start();
    const Nanos start = monotonic_ns();
    if (result_.start_monotonic_ns == 0) {
      result_.start_monotonic_ns = start;
      result_.start_unix_ns = unix_ns();
    }
    supervisor.start(start);
    Nanos next = start + plan_.interval.value_or(kNever);
    const Nanos timeout = start + plan_.timeout.value_or(kNever);
    bool was_told_to_end = false;
    Nanos last_read = start;
    for (bool over = false; !over;) {
      supervisor.wait(was_told_to_end ? next : std::min(next, timeout));
      over = supervisor.is_over();
      const Nanos now = monotonic_ns();
      if (!over && now >= timeout && child != nullptr && !std::exchange(was_told_to_end, true))
        kill(child->pid(), SIGTERM);
      const bool ends_interval = over || now >= next;
      if (!ends_interval && now - last_read < kRefreshPeriod) continue;
      last_read = now;
      if (!ends_interval) {
        meter.refresh();
        continue;
      }
      Interval interval = meter.next_interval();
      if (!plan_.interval || result_.error) continue;
      // After a stall, the next interval ends on the original grid.
      next += (std::max<Nanos>(now - next, 0) / *plan_.interval + 1) * *plan_.interval;
      if (!tell_of(std::move(interval)) && child == nullptr) over = true;
    }
    result_.program = supervisor.program();
    if (result_.program) result_.program->timed_out = was_told_to_end && result_.program->signal == SIGTERM;
    return start;
  }

  // Returns whether another interval is wanted.
  bool tell_of(Interval interval) {
    StatInterval& newest = result_.intervals.add(as_stored(std::move(interval)));
    figures_ += figures_in(newest);
    observer_.result_grew();
    if (plan_.keep_intervals && figures_ <= kMaxKeptFigures) kept_.add(std::move(newest));
    if (plan_.keep_intervals && figures_ > kMaxKeptFigures) ++result_.intervals_dropped;
    result_.intervals = {};
    return ++intervals_ != plan_.most_intervals && hooks_.has_reader();
  }

  const StatPlan& plan_;
  StatResult& result_;
  Observer& observer_;
  const StatHooks& hooks_;
  const Catalog catalog_;
  std::optional<Selection> selection_;
  Rows<StatInterval> kept_;
  size_t figures_ = 0;
  uint64_t intervals_ = 0;
};

}  // namespace

void run_stat(const StatPlan& plan, StatResult& result, Observer& observer, const StatHooks& hooks) {
  result.cgroup = plan.subject.cgroup.value_or("");
  result.field_separator = plan.field_separator;
  StatJob job(plan, result, observer, hooks);
  plan.repeat > 1 ? job.run_repeatedly() : job.run_once();
  job.describe_totals();
}

}  // namespace rackgauge::cpu
