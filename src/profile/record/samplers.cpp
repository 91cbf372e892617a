#include "profile/record/samplers.h"

#include <sys/resource.h>

#include "base/options.h"
#include "base/safe_text.h"
#include "counting/listings.h"
#include "cpu/count/attributes.h"

namespace rackgauge::profile {
namespace {

using cpu::Obstacle;

// One thread unwinds them all, so the default frequency falls as the CPUs get many.
constexpr uint64_t kSamplesPerSecondInAll = 100'000;
constexpr uint64_t kUsualFrequency = 3'999;
// The kernel's timer is never set for less.
constexpr uint64_t kShortestClockPeriod = 10 * kMicrosecond;

bool is_cycles(const cpu::Event& event) {
  return !event.encodings.empty() && event.encodings.front().type == PERF_TYPE_HARDWARE &&
         (event.encodings.front().config[0] & UINT32_MAX) == PERF_COUNT_HW_CPU_CYCLES;
}

class SamplerChoice {
 public:
  SamplerChoice(const Plan& plan, const cpu::Catalog& catalog, Trials& trials, ProfileResult& result)
      : plan_(plan), catalog_(catalog), trials_(trials), result_(result) {}

  std::vector<Stream> choose(std::vector<cpu::Event> events) {
    cpu::Event& first = events.front();
    std::optional<Obstacle> obstacle = obstacle_to_sampling(first, 0);
    if (obstacle && is_cycles(first)) {
      fall_back_on_the_clock(first, *obstacle);
      obstacle = obstacle_to_sampling(first, 0);
    }
    if (obstacle)
      throw Error(fmt::format("cannot sample {}: {}", terminal_text(first.name), obstacle->cause), obstacle->remedy);
    if (trials_.kernel_obstacle() && !first.modifiers.chooses_privilege())
      result_.notes.push_back({"user-mode-only",
                               "Samples in kernel mode are left out: " + trials_.kernel_obstacle()->cause,
                               trials_.kernel_obstacle()->remedy});

    std::vector<Stream> samplers = samplers_of(first, 0);
    std::vector<Stream> apart;
    result_.events.push_back({first.name, first.unit});
    result_.period = period_of(first, 0);
    if (!result_.period) result_.frequency = frequency();
    for (size_t place = 1; place < events.size(); ++place) {
      const cpu::Event& event = events[place];
      obstacle = join(samplers, event, place);
      // Before Linux 6.12 a sample of an inherited event carries no counts, and a PMU has only so many counters.
      const bool is_refused_by_group = obstacle && !event.obstacle;
      if (is_refused_by_group) obstacle = obstacle_to_sampling(event, place);
      if (is_refused_by_group && !obstacle) {
        result_.notes.push_back(
            {"sampled-apart",
             event.name +
                 " is sampled separately, because the kernel would not read it with the first event's samples"});
        std::ranges::move(samplers_of(event, place), std::back_inserter(apart));
      }
      result_.events.push_back({event.name, event.unit, cpu::as_unavailable(obstacle)});
    }
    std::ranges::move(apart, std::back_inserter(samplers));
    return samplers;
  }

 private:
  perf_event_attr attributes_of(const cpu::Event& event, const cpu::Encoding& encoding, bool leads) const {
    cpu::Modifiers modifiers = event.modifiers;
    if (trials_.kernel_obstacle() && !modifiers.chooses_privilege() && !cpu::happens_only_in_kernel(encoding))
      modifiers.user = true;
    return cpu::make_attributes({encoding, modifiers}, leads);
  }

  uint64_t frequency() const {
    const auto highest = parse_number<uint64_t>(catalog_.files().read_proc("sys/kernel/perf_event_max_sample_rate"))
                             .value_or(kSamplesPerSecondInAll);
    if (plan_.frequency > highest) {
      throw usage_error(
          fmt::format("{} is above kernel.perf_event_max_sample_rate, which is {}", flag("--freq"), highest),
          "choose a lower frequency, or raise that sysctl");
    }
    // With small rings, fewer samples leave room for deeper stacks.
    rlimit lockable{};
    getrlimit(RLIMIT_MEMLOCK, &lockable);
    const uint64_t usual = kUsualFrequency / (geteuid() == 0 || lockable.rlim_cur == RLIM_INFINITY ? 1 : 2);
    // An odd number keeps out of step with a program's own timers.
    return plan_.frequency.value_or(std::min({usual, kSamplesPerSecondInAll / trials_.cpus().size() | 1, highest}));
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
          "use -F to give the samples per second");
    attributes.freq = period || is_clock ? 0 : 1;
    attributes.sample_period = period.value_or(is_clock ? kSecond / frequency() : frequency());
    // Asked for the period, the kernel's own events take a sample at every hit, whatever period was set.
    if (attributes.freq != 0 || period == 1) attributes.sample_type |= PERF_SAMPLE_PERIOD;
    const uint64_t rate = is_clock ? kSecond / attributes.sample_period : period ? kEventsPerSecond : frequency();
    return {Stream::Kind::kSamples, {attributes}, {place}, trials_.places(encoding.source), rate, encoding.source};
  }

  std::optional<Obstacle> obstacle_to_sampling(const cpu::Event& event, size_t place) {
    if (event.obstacle) return event.obstacle;
    std::optional<Obstacle> obstacle;
    for (const cpu::Encoding& encoding : event.encodings) {
      if (!encoding.type || encoding.is_uncore()) {
        return Obstacle{Obstacle::Code::kUnsupported, "no thread causes this event, so it has no stacks",
                        "count it with 'rackgauge stat'; for wall time, give --off-cpu"};
      }
      obstacle = trials_.obstacle_to(sampler(event, place, encoding));
      // Of a hybrid's PMUs, those on the chosen CPUs are enough.
      if (!obstacle) break;
    }
    return obstacle;
  }

  void fall_back_on_the_clock(cpu::Event& event, const Obstacle& obstacle) {
    if (!plan_.event_lists.empty())
      result_.notes.push_back(
          {"clock-instead",
           fmt::format("{} cannot be sampled, so the CPU clock is sampled instead: {}", event.name, obstacle.cause),
           obstacle.remedy});
    const cpu::Modifiers modifiers = event.modifiers;
    event = catalog_.get("cpu-clock");
    event.modifiers = modifiers;
  }

  // Returns why not, if the event cannot join the leader's group on any PMU.
  std::optional<Obstacle> join(std::vector<Stream>& samplers, const cpu::Event& event, size_t place) {
    if (event.obstacle) return event.obstacle;
    std::optional<Obstacle> obstacle = Obstacle{
        Obstacle::Code::kUnsupported, "a sample cannot carry this event's count", "count it with 'rackgauge stat'"};
    bool has_joined = false;
    for (Stream& stream : samplers) {
      const auto encoding = std::ranges::find_if(event.encodings, [&](const cpu::Encoding& one) {
        // A clock leads on every CPU, where a hybrid's event has another encoding on each kind.
        const bool fits = stream.pmu == nullptr ? event.encodings.size() == 1 : stream.pmu == one.source;
        return one.type && !one.is_uncore() && (!one.is_core() || fits);
      });
      if (encoding == event.encodings.end()) continue;
      Stream grown = stream;
      grown.group.front().sample_type |= PERF_SAMPLE_READ;
      grown.group.push_back(attributes_of(event, *encoding, false));
      grown.events.push_back(place);
      obstacle = trials_.obstacle_to(grown);
      if (!obstacle) stream = std::move(grown);
      has_joined |= !obstacle;
    }
    return has_joined ? std::nullopt : obstacle;
  }

  std::vector<Stream> samplers_of(const cpu::Event& event, size_t place) const {
    std::vector<Stream> samplers;
    for (const cpu::Encoding& encoding : event.encodings) {
      if (trials_.places(encoding.source).empty()) continue;
      samplers.push_back(sampler(event, place, encoding));
    }
    return samplers;
  }

  const Plan& plan_;
  const cpu::Catalog& catalog_;
  Trials& trials_;
  ProfileResult& result_;
};

}  // namespace

std::vector<Stream> choose_samplers(const Plan& plan, std::vector<cpu::Event> events, const cpu::Catalog& catalog,
                                    Trials& trials, ProfileResult& result) {
  return SamplerChoice(plan, catalog, trials, result).choose(std::move(events));
}

}  // namespace rackgauge::profile
