#include <sys/resource.h>
#include <sys/stat.h>

#include "cpu/count/meter.h"
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

// The kernel holds a counter for each event, CPU and cgroup.
constexpr size_t kMostCountedCgroups = 64;
constexpr Nanos kRetryPause = kMinute;
constexpr rlim_t kReservedDescriptors = 512;

constexpr MetricFamily kCounted{"rackgauge_pmu_metric_info", kGauge, "The metrics whose counters are open"};
constexpr MetricFamily kValue{"rackgauge_pmu_metric", kGauge, "A metric of 'rackgauge metrics', over the last period"};
constexpr MetricFamily kShare{
    "rackgauge_pmu_metric_running_ratio", kGauge,
    "Share of the last period in which the metric's counters ran; below 1 the value is scaled"};

// The lowest free descriptor is always the next, so this leaves the highest to clients and the other sources.
class SparingKernel : public cpu::Kernel {
 public:
  Fd open(const perf_event_attr& attributes, cpu::AttachPoint place, int leader) override {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t first_reserved = limit.rlim_cur - std::min(kReservedDescriptors, limit.rlim_cur / 2);
    if (Fd counter = Kernel::open(attributes, place, leader); std::cmp_less(counter.get(), first_reserved))
      return counter;
    errno = EMFILE;
    return {};
  }
};

std::pair<SourceState, std::string> describe_problem(const std::string& metric, const cpu::Obstacle& obstacle) {
  using Why = cpu::Obstacle::Code;
  // The obstacle's own remedy has a number that allows for neither the other cgroups nor the reserve.
  if (obstacle.code == Why::kTooFewDescriptors) {
    return {SourceState::kFailed, metric +
                                      ": too few file descriptors for each event, CPU and cgroup; raise the limit "
                                      "(LimitNOFILE, or ulimit -n), or narrow --cgroup or -M"};
  }
  return {obstacle.code == Why::kForbidden ? SourceState::kForbidden : SourceState::kAbsent,
          fmt::format("{}: {}; {}", metric, obstacle.cause, obstacle.remedy)};
}

class CpuMetrics {
 public:
  explicit CpuMetrics(Settings settings) : settings_(std::move(settings)) {}

  void operator()(ScrapeContext& in) {
    if (settings_.metrics.empty())
      return in.note(SourceState::kAbsent,
                     "this source is off, to leave the CPU's counters to other programs; '-M general' turns it on");
    if (monotonic_ns() < retry_at_) return in.note(obstacle_.first, obstacle_.second);
    // Counters are opened for each CPU, and do not come back with one that was offline.
    if (const std::string_view online = in.text(in.sys, "devices/system/cpu/online"); online != online_) {
      online_ = online;
      meters_.clear();
    }
    if (online_.empty()) return;
    if (!catalog_) catalog_.emplace(cpu::CatalogSources{settings_.files});
    std::map<Key, cpu::Meter> kept;
    can_count_ = false;
    for (const Key& key : targets(in)) {
      try {
        auto known = meters_.extract(key);
        const bool is_new = known.empty();
        cpu::Meter& meter =
            is_new ? kept.emplace(key, open(key.first)).first->second : kept.insert(std::move(known)).position->second;
        if (is_new) meter.start();
        report(meter.next_interval(), key.first, is_new, in);
      } catch (const Error& error) {
        in.note(SourceState::kFailed, fmt::format("{}; {}", error.what(), error.hint()));
        can_count_ = true;
      }
    }
    meters_ = std::move(kept);
    if (can_count_) return;
    meters_.clear();
    catalog_.reset();
    retry_at_ = monotonic_ns() + kRetryPause;
  }

 private:
  // A cgroup's name, empty for the host, and its inode, since another may take the name.
  using Key = std::pair<std::string, ino_t>;

  std::vector<Key> targets(ScrapeContext& in) const {
    std::vector<Key> keys = {{}};
    std::string mount = in.sys + "fs/cgroup";
    for (const char* hierarchy : {"/perf_event", "/unified"}) {
      if (!settings_.cgroups.empty() && access((mount + hierarchy).c_str(), F_OK) == 0) mount += hierarchy;
    }
    for (const std::string& name : matching_cgroups(mount, settings_.cgroups, in)) {
      struct stat status {};
      if (stat((mount + name).c_str(), &status) != 0 || std::ranges::count(keys, name, &Key::first) > 0) continue;
      if (keys.size() > kMostCountedCgroups) {
        in.note(SourceState::kFailed, fmt::format("only {} cgroups are counted; narrow --cgroup", kMostCountedCgroups));
        break;
      }
      keys.emplace_back(name, status.st_ino);
    }
    return keys;
  }

  cpu::Meter open(const std::string& cgroup) {
    cpu::Literals literals(*catalog_);
    literals.set("#core_wide", cgroup.empty() ? 1 : 0);
    std::vector<cpu::Problem> problems;
    std::vector<cpu::Metric> metrics = cpu::Metrics(*catalog_, literals).select(settings_.metrics, problems);
    // What is outside the cores cannot be told apart by cgroup.
    const auto is_uncore = [](const cpu::Event& event) {
      return !event.encodings.empty() && event.encodings.front().is_uncore();
    };
    if (!cgroup.empty())
      std::erase_if(metrics,
                    [&](const cpu::Metric& metric) { return std::ranges::any_of(metric.inputs(), is_uncore); });
    const SystemFiles& files = settings_.files;
    return {{},
            std::move(metrics),
            cgroup.empty() ? cpu::Target::on_cpus({}, files) : cpu::Target::cgroup(cgroup, {}, files),
            *catalog_,
            kernel_};
  }

  // A new meter's first interval is far too short to mean anything, but shows what cannot be counted.
  void report(const cpu::Interval& interval, const std::string& cgroup, bool is_new, ScrapeContext& in) {
    using Why = cpu::Obstacle::Code;
    for (const cpu::Figure& figure : interval.metrics) {
      const std::optional<cpu::Obstacle>& obstacle = figure.obstacle;
      if (obstacle && obstacle->code != Why::kNeverRan && obstacle->code != Why::kUndefined) {
        obstacle_ = describe_problem(figure.name, *obstacle);
        in.note(obstacle_.first, obstacle_.second);
        continue;
      }
      can_count_ = true;
      const std::initializer_list<Label> labels = {{"cgroup", cgroup}, {"metric", figure.name}, {"unit", figure.unit}};
      in.add(kCounted, labels, 1);
      if (is_new) continue;
      in.add(kValue, labels, figure.value);
      in.add(kShare, labels, figure.running_share);
    }
  }

  Settings settings_;
  SparingKernel kernel_;
  std::optional<cpu::Catalog> catalog_;
  std::map<Key, cpu::Meter> meters_;
  std::string online_;
  bool can_count_ = false;
  std::pair<SourceState, std::string> obstacle_ = {SourceState::kAbsent, ""};
  Nanos retry_at_ = 0;
};

}  // namespace

Source cpu_metrics(const Settings& settings) {
  return [metrics = std::make_shared<CpuMetrics>(settings)](ScrapeContext& in) { (*metrics)(in); };
}

}  // namespace rackgauge::sources
