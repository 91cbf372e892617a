#include "profile/record/streams.h"

#include <sys/resource.h>

#include <cerrno>

#include "base/options.h"
#include "base/safe_text.h"
#include "counting/listings.h"
#include "cpu/count/attributes.h"
#include "cpu/count/refusals.h"
#include "cpu/layout.h"
#include "cpu/sample/records.h"
#include "cpu/sample/ring.h"
#include "profile/proc_files.h"

namespace rackgauge::profile {
namespace {

using cpu::Obstacle;

// One thread unwinds them all, so the default frequency falls as the CPUs get many.
constexpr uint64_t kSamplesPerSecondInAll = 100'000;
constexpr uint64_t kUsualFrequency = 3'999;
// What rings are sized for, where the program decides the rate.
constexpr uint64_t kEventsPerSecond = 16'000;
// The kernel's timer is never set for less.
constexpr uint64_t kShortestClockPeriod = 10 * kMicrosecond;

perf_event_attr software_event(uint64_t config) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = config;
  attributes.disabled = 1;
  return attributes;
}

void ask_for_stacks(perf_event_attr& attributes) {
  attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = kSampledRegisters;
  // The kernel unwinds itself. It would follow user stacks by frame pointers only.
  if (attributes.exclude_kernel == 0) attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
  attributes.exclude_callchain_user = 1;
}

bool is_cycles(const cpu::Event& event) {
  return !event.encodings.empty() && event.encodings.front().type == PERF_TYPE_HARDWARE &&
         (event.encodings.front().config[0] & UINT32_MAX) == PERF_COUNT_HW_CPU_CYCLES;
}

class Negotiator {
 public:
  Negotiator(const Plan& plan, const cpu::Target& target, const cpu::Catalog& catalog, ProfileResult& result)
      : plan_(plan),
        target_(target),
        catalog_(catalog),
        result_(result),
        cpus_(target.follows_tasks() ? cpu::online_cpus(catalog.files()) : target.cpus) {}

  StreamPlan negotiate(std::vector<cpu::Event> events) {
    add_tasks();
    kernel_obstacle_ = obstacle_to({.group = {software_event(PERF_COUNT_SW_DUMMY)}, .places = places(nullptr)});
    add_samples(std::move(events));
    if (plan_.off_cpu) add_waits();
    return std::move(streams_);
  }

 private:
  // The kernel maps an inherited event only if it names a CPU, so a task needs one on each.
  std::vector<cpu::AttachPoint> places(const cpu::Pmu* pmu) const {
    if (!target_.follows_tasks()) return target_.attach_points(pmu);
    std::vector<cpu::AttachPoint> all;
    for (const unsigned cpu : cpus_) {
      if (pmu != nullptr && !pmu->cpus.empty() && std::ranges::count(pmu->cpus, cpu) == 0) continue;
      for (const pid_t task : target_.tasks) all.push_back({task, static_cast<int>(cpu)});
    }
    return all;
  }

  void complete(Stream& stream) const {
    const bool on_tasks = target_.follows_tasks() && stream.kind != Stream::Kind::kWakeups;
    for (perf_event_attr& attributes : stream.group) {
      attributes.inherit = on_tasks && target_.with_children ? 1 : 0;
      attributes.read_format |= PERF_FORMAT_GROUP | (counts_losses_ ? cpu::kFormatLost : 0);
    }
    stream.group.front().enable_on_exec = on_tasks && target_.starts_at_exec ? 1 : 0;
  }

  // The errno of opening it in one place, or 0.
  int try_out(Stream stream) {
    complete(stream);
    stream.group.front().enable_on_exec = 0;
    int error = ESRCH;
    // A thread may have ended since it was listed.
    for (auto place = stream.places.begin(); error == ESRCH && place != stream.places.end(); ++place) {
      int leader = -1;
      for (perf_event_attr& attributes : stream.group) {
        const Fd& trial = streams_.trials.emplace_back(cpu::open_recording_event(attributes, *place, leader));
        error = trial.valid() ? 0 : errno;
        if (error != 0) break;
        if (leader < 0) leader = trial.get();
      }
    }
    return error;
  }

  std::optional<Obstacle> obstacle_to(const Stream& stream) {
    if (stream.places.empty())
      return Obstacle{Obstacle::Code::kUnsupported, "its PMU is on none of the chosen CPUs", "choose other CPUs"};
    const int error = try_out(stream);
    if (error == 0) return std::nullopt;
    return cpu::explain_refusal(error, stream.places.front(), stream.group.back().exclude_kernel != 0,
                                stream.places.size() * stream.group.size(), catalog_.files());
  }

  void add(Stream stream) {
    complete(stream);
    streams_.streams.push_back(std::move(stream));
  }

  void note(std::string code, std::string message, std::string remedy = {}) {
    result_.notes.push_back({std::move(code), std::move(message), std::move(remedy)});
  }

  void add_tasks() {
    // On some of the CPUs, a thread's absence says nothing of its state.
    streams_.records_switches = (plan_.off_cpu || plan_.keeps_slices) && plan_.subject.cpus.empty();
    perf_event_attr attributes = software_event(PERF_COUNT_SW_DUMMY);
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
    attributes.context_switch = streams_.records_switches ? 1 : 0;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    Stream stream{.group = {attributes}, .places = places(nullptr)};
    stream.records_per_s = streams_.records_switches ? 32 * kEventsPerSecond : 4 * kEventsPerSecond;
    // Before Linux 6.0, a loss is told only ahead of the next record.
    counts_losses_ = try_out(stream) != EINVAL;
    if (const std::optional<Obstacle> obstacle = obstacle_to(stream))
      throw Error(fmt::format("cannot profile {}: {}", target_.description, obstacle->cause), obstacle->remedy);
    add(std::move(stream));
  }

  perf_event_attr attributes_of(const cpu::Event& event, const cpu::Encoding& encoding, bool leads) const {
    cpu::Modifiers modifiers = event.modifiers;
    if (kernel_obstacle_ && !modifiers.chooses_privilege() && !cpu::happens_only_in_kernel(encoding))
      modifiers.user = true;
    return cpu::make_attributes({encoding, modifiers}, leads);
  }

  uint64_t frequency() const {
    const auto highest = parse_number<uint64_t>(catalog_.files().read_proc("sys/kernel/perf_event_max_sample_rate"))
                             .value_or(kSamplesPerSecondInAll);
    if (plan_.frequency > highest) {
      throw usage_error(
          fmt::format("{} is above kernel.perf_event_max_sample_rate, which is {}", flag("--freq"), highest),
          "ask for less, or raise that sysctl");
    }
    // With small rings, fewer samples leave room for deeper stacks.
    rlimit lockable{};
    getrlimit(RLIMIT_MEMLOCK, &lockable);
    const uint64_t usual = kUsualFrequency / (geteuid() == 0 || lockable.rlim_cur == RLIM_INFINITY ? 1 : 2);
    // An odd number keeps out of step with a program's own timers.
    return plan_.frequency.value_or(std::min({usual, kSamplesPerSecondInAll / cpus_.size() | 1, highest}));
  }

  // Nothing if the event is sampled at a frequency.
  std::optional<uint64_t> period_of(const cpu::Event& event, size_t place) const {
    if (place == 0 && plan_.period) return plan_.period;
    // As in perf, each hit of a tracepoint is a sample.
    return !plan_.frequency && event.encodings.front().type == PERF_TYPE_TRACEPOINT ? std::optional(1) : std::nullopt;
  }

  Stream sampler(const cpu::Event& event, size_t place, const cpu::Encoding& encoding) const {
    perf_event_attr attributes = attributes_of(event, encoding, true);
    ask_for_stacks(attributes);
    const bool is_clock = event.unit == "ns";
    const std::optional<uint64_t> period = period_of(event, place);
    if (is_clock && period && *period < kShortestClockPeriod)
      throw usage_error(
          fmt::format("a clock's {} is in nanoseconds, and at least {}", flag("--count"), kShortestClockPeriod),
          "give -F and the samples a second");
    attributes.freq = period || is_clock ? 0 : 1;
    attributes.sample_period = period.value_or(is_clock ? kSecond / frequency() : frequency());
    // Asked for the period, the kernel's own events take a sample at every hit, whatever period was set.
    if (attributes.freq != 0 || period == 1) attributes.sample_type |= PERF_SAMPLE_PERIOD;
    const uint64_t rate = is_clock ? kSecond / attributes.sample_period : period ? kEventsPerSecond : frequency();
    return {Stream::Kind::kSamples, {attributes}, {place}, places(encoding.source), rate};
  }

  std::optional<Obstacle> obstacle_to_sampling(const cpu::Event& event, size_t place) {
    if (event.obstacle) return event.obstacle;
    std::optional<Obstacle> obstacle;
    for (const cpu::Encoding& encoding : event.encodings) {
      if (!encoding.type || encoding.is_uncore()) {
        return Obstacle{Obstacle::Code::kUnsupported, "no thread causes it, so it has no stacks",
                        "count it with 'rackgauge stat'; for wall time, give --off-cpu"};
      }
      obstacle = obstacle_to(sampler(event, place, encoding));
      // Of a hybrid's PMUs, those on the chosen CPUs are enough.
      if (!obstacle) break;
    }
    return obstacle;
  }

  void fall_back_on_the_clock(cpu::Event& event, const Obstacle& obstacle) {
    if (!plan_.event_lists.empty())
      note("clock-instead", fmt::format("{} cannot be sampled, so the clock is: {}", event.name, obstacle.cause),
           obstacle.remedy);
    const cpu::Modifiers modifiers = event.modifiers;
    event = catalog_.get("cpu-clock");
    event.modifiers = modifiers;
  }

  // Returns why not, if the event cannot join the leader's group on any PMU.
  std::optional<Obstacle> join(std::vector<Stream>& samplers, const std::vector<const cpu::Pmu*>& pmus,
                               const cpu::Event& event, size_t place) {
    std::optional<Obstacle> obstacle = event.obstacle.value_or(
        Obstacle{Obstacle::Code::kUnsupported, "a sample cannot carry its count", "count it with 'rackgauge stat'"});
    bool has_joined = false;
    for (size_t index = 0; index < samplers.size() && !event.obstacle; ++index) {
      const auto encoding = std::ranges::find_if(event.encodings, [&](const cpu::Encoding& one) {
        // A clock leads on every CPU, where a hybrid's event has another encoding on each kind.
        const bool fits = pmus[index] == nullptr ? event.encodings.size() == 1 : pmus[index] == one.source;
        return one.type && !one.is_uncore() && (!one.is_core() || fits);
      });
      if (encoding == event.encodings.end()) continue;
      Stream grown = samplers[index];
      grown.group.front().sample_type |= PERF_SAMPLE_READ;
      grown.group.push_back(attributes_of(event, *encoding, false));
      grown.events.push_back(place);
      obstacle = obstacle_to(grown);
      if (!obstacle) samplers[index] = std::move(grown);
      has_joined |= !obstacle;
    }
    return has_joined ? std::nullopt : obstacle;
  }

  std::vector<Stream> samplers_of(const cpu::Event& event, size_t place, std::vector<const cpu::Pmu*>& pmus) const {
    std::vector<Stream> samplers;
    for (const cpu::Encoding& encoding : event.encodings) {
      if (places(encoding.source).empty()) continue;
      samplers.push_back(sampler(event, place, encoding));
      pmus.push_back(encoding.source);
    }
    return samplers;
  }

  void add_samples(std::vector<cpu::Event> events) {
    cpu::Event& first = events.front();
    std::optional<Obstacle> obstacle = obstacle_to_sampling(first, 0);
    if (obstacle && is_cycles(first)) {
      fall_back_on_the_clock(first, *obstacle);
      obstacle = obstacle_to_sampling(first, 0);
    }
    if (obstacle)
      throw Error(fmt::format("cannot sample {}: {}", terminal_text(first.name), obstacle->cause), obstacle->remedy);
    if (kernel_obstacle_ && !first.modifiers.chooses_privilege())
      note("user-mode-only", "What happened in the kernel is left out: " + kernel_obstacle_->cause,
           kernel_obstacle_->remedy);

    std::vector<const cpu::Pmu*> pmus;
    std::vector<Stream> samplers = samplers_of(first, 0, pmus);
    result_.events.push_back({first.name, first.unit});
    result_.period = period_of(first, 0);
    if (!result_.period) result_.frequency = frequency();
    for (size_t place = 1; place < events.size(); ++place) {
      const cpu::Event& event = events[place];
      obstacle = join(samplers, pmus, event, place);
      // Before Linux 6.12 a sample of an inherited event carries no counts, and a PMU has only so many counters.
      const bool is_refused_by_group = obstacle && !event.obstacle;
      if (is_refused_by_group) obstacle = obstacle_to_sampling(event, place);
      if (is_refused_by_group && !obstacle) {
        note("sampled-apart",
             event.name + " has samples of its own, as the kernel would not put it in the first event's");
        std::vector<const cpu::Pmu*> ignored;
        for (Stream& stream : samplers_of(event, place, ignored)) add(std::move(stream));
      }
      result_.events.push_back({event.name, event.unit, cpu::as_unavailable(obstacle)});
    }
    for (Stream& stream : samplers) add(std::move(stream));
  }

  void add_waits() {
    streams_.estimates_waits = kernel_obstacle_.has_value();
    if (kernel_obstacle_) {
      note("estimated-waits",
           "Each thread's times are exact, but where it waited is estimated, from about 100 looks a second",
           kernel_obstacle_->remedy);
    } else {
      perf_event_attr attributes = software_event(PERF_COUNT_SW_CONTEXT_SWITCHES);
      attributes.sample_period = 1;
      attributes.exclude_idle = 1;
      ask_for_stacks(attributes);
      add({.kind = Stream::Kind::kWaits,
           .group = {attributes},
           .places = places(nullptr),
           .records_per_s = kEventsPerSecond});
    }
    if (!add_wakeups()) {
      note("no-wakeups", "A wait for a CPU that follows a wake-up counts as blocked, as wake-ups cannot be seen",
           "run as root, outside any container");
    }
  }

  // Any task or interrupt may wake ours, so this watches whole CPUs.
  bool add_wakeups() {
    constexpr const char* kName = "sched:sched_wakeup";
    const cpu::Tracepoints tracepoints(catalog_.files());
    const std::optional<cpu::Event> event = tracepoints.find(kName);
    const std::optional<size_t> offset = tracepoints.field_offset(kName, "pid");
    if (!event || event->obstacle || !offset || !is_in_first_pid_namespace()) return false;
    perf_event_attr attributes = cpu::make_attributes({event->encodings.front()}, true);
    attributes.sample_period = 1;
    attributes.sample_type = PERF_SAMPLE_RAW;
    Stream stream{.kind = Stream::Kind::kWakeups,
                  .group = {attributes},
                  .places = cpu::Target::on_cpus({}, catalog_.files()).attach_points(nullptr),
                  .records_per_s = 16 * kEventsPerSecond,
                  .woken_tid_offset = *offset};
    if (try_out(stream) != 0) return false;
    add(std::move(stream));
    return true;
  }

  const Plan& plan_;
  const cpu::Target& target_;
  const cpu::Catalog& catalog_;
  ProfileResult& result_;
  CpuList cpus_;
  bool counts_losses_ = true;
  std::optional<Obstacle> kernel_obstacle_;  // Why the kernel's own code may not be sampled.
  StreamPlan streams_;
};

}  // namespace

StreamPlan StreamPlan::make(const Plan& plan, const cpu::Target& target, const cpu::Catalog& catalog,
                            std::vector<cpu::Event> events, ProfileResult& result) {
  return Negotiator(plan, target, catalog, result).negotiate(std::move(events));
}

}  // namespace rackgauge::profile
