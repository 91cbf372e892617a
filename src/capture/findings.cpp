#include "capture/findings.h"

#include "base/units.h"
#include "capture/remedies.h"

namespace rackgauge::capture {
namespace {

constexpr double kMostOfTheTime = 0.5;
constexpr double kNearlyAllWaves = 0.95;
constexpr double kWidestClockRange = 4;  // The highest shader clock of a trace, over its lowest.

// Never rounded up to 100%, which would deny that there was any work.
std::string share_text(double share) {
  constexpr double kNearlyWhole = 0.999;
  return share > kNearlyWhole && share < 1 ? "over 99.9%" : format_percent(share);
}

// Each message gives its conclusion, a colon, and the evidence.
class CaptureJudge {
 public:
  CaptureJudge(RgpSummary& summary, const Workload& workload) : summary_(summary), workload_(workload) {}

  void judge(bool lost_contents) {
    if (summary_.traces == 0) return;
    if (const RgpProblem* gap = find_gap(lost_contents)) {
      add("trace-gaps", Severity::kNote,
          fmt::format("idle time and occupancy are not judged: the trace may lack waves ({})", gap->rule), gap->remedy);
    } else if (has_older_waves()) {
      add("trace-gaps", Severity::kNote,
          "idle time and occupancy are not judged: some waves began before the trace did",
          "start the trace while the GPU is idle");
    } else {
      measure_busy_time();
      find_idle_time();
      find_lone_engine();
      find_low_occupancy();
    }
    find_wrong_clock();
  }

 private:
  void add(std::string code, Severity severity, std::string message, std::string remedy,
           std::vector<std::string> subjects = {}) {
    subjects.insert(subjects.begin(), summary_.file);
    summary_.judgement.add({std::move(code), severity, std::move(message), std::move(remedy), std::move(subjects)});
  }

  double waves() const { return summary_.waves().value_or(0); }

  std::string list_waves() const { return command_on("export", summary_.file, ".waves.csv") + " --rows waves"; }

  // Every thread group has a wave, so fewer waves than groups show engines that the device's description leaves out.
  bool saw_whole_gpu() const {
    return summary_.traced_every_engine() && workload_.engines == summary_.traced_engines() &&
           waves() >= workload_.groups;
  }

  const RgpProblem* find_gap(bool lost_contents) const {
    using namespace rgp::rules;
    for (const rgp::Rule& rule : {kTruncated, kBadChunk, kLostTokens, kUnknownTokens, kStreamLength}) {
      if (const RgpProblem* problem = summary_.find_problem(rule.name)) return problem;
    }
    // A gap may be among the problems that are not listed.
    if (!summary_.problems.empty() && summary_.problems.back().omitted_after != 0) return &summary_.problems.back();
    const auto error = std::ranges::find(summary_.problems, Severity::kError, &RgpProblem::severity);
    return lost_contents && error != summary_.problems.end() ? &*error : nullptr;
  }

  // Waves that began before the trace show only by their ends, or by their instructions.
  bool has_older_waves() const {
    double ends = 0;
    for (const auto& [name, count] : summary_.tokens) ends += name == "WAVE_END" ? static_cast<double>(count) : 0;
    for (const RgpStream& stream : summary_.streams) ends += static_cast<double>(stream.unfinished_waves.value_or(0));
    return ends > waves() || (waves() == 0 && !summary_.instructions.empty());
  }

  void measure_busy_time() {
    // At most this, if the engines were never busy at once. It is rough, since the clock may vary within a trace.
    double engines_ns = 0;
    for (const RgpStream& stream : summary_.streams) {
      if (stream.last_cycle.value_or(0) == 0) continue;
      engines_ns += workload_.traced_ns * static_cast<double>(stream.busy_cycles.value_or(0)) /
                    static_cast<double>(stream.last_cycle.value_or(1));
    }
    // Waves without a dispatch have no times here, and a dispatch may have no wave for most of its time.
    knows_gaps_ = workload_.waves >= waves() && workload_.busy_ns <= kWidestClockRange * engines_ns;
    const double busy_ns = knows_gaps_ ? workload_.busy_ns : engines_ns;
    summary_.busy = {rgp::to_nanos(workload_.traced_ns), rgp::to_nanos(std::min(busy_ns, workload_.traced_ns)),
                     workload_.engines};
  }

  void find_idle_time() {
    const RgpBusyTime busy = summary_.busy.value_or(RgpBusyTime());
    const auto idle_ns = static_cast<double>(busy.traced_ns - busy.busy_ns);
    if (idle_ns <= kMostOfTheTime * workload_.traced_ns) return;
    const std::string evidence =
        fmt::format("idle for {} of the trace: {} of work in {}", share_text(idle_ns / workload_.traced_ns),
                    format_time(busy.busy_ns), format_time(busy.traced_ns));
    if (!saw_whole_gpu()) {
      add("engines-idle", Severity::kNote,
          fmt::format("the traced shader {} {}; any others may have been busy",
                      summary_.traced_engines() == 1 ? "engine was" : "engines were", evidence),
          "trace every shader engine to judge the whole GPU");
    } else if (!knows_gaps_ || workload_.between_ns > workload_.busy_ns) {
      add("gpu-idle", Severity::kWarning,
          fmt::format(
              "the GPU was {}{}", evidence,
              knows_gaps_ ? fmt::format(", with {} between dispatches", format_time(workload_.between_ns)) : ""),
          "submit more work at a time, with fewer waits; to see the gaps in Perfetto: " +
              command_on("export", summary_.file, ".pftrace"));
    } else {
      add("gpu-idle", Severity::kNote,
          fmt::format("the GPU was {}{}", evidence,
                      waves() == 0 ? "" : ", and most of the rest is before or after the work"),
          waves() == 0 ? "capture while the program has work on the GPU"
                       : "tracing itself may cause the idle time; trace a longer run of dispatches to see if the GPU "
                         "is kept busy");
    }
  }

  void find_lone_engine() {
    const Workload::Dispatch& wide = workload_.longest_wide;
    const size_t engines = summary_.traced_engines();
    if (!saw_whole_gpu() || engines < 2 || wide.waves == 0) return;
    std::map<unsigned, double> waves_by_engine;
    std::map<unsigned, double> cycles_by_engine;
    double cycles = 0;
    for (const RgpStream& stream : summary_.streams) {
      const auto busy_cycles = static_cast<double>(stream.busy_cycles.value_or(0));
      waves_by_engine[stream.shader_engine.value_or(0)] += static_cast<double>(stream.waves.value_or(0));
      cycles_by_engine[stream.shader_engine.value_or(0)] += busy_cycles;
      cycles += busy_cycles;
    }
    const auto largest = [](const auto& by_engine) {
      return *std::ranges::max_element(by_engine, {}, [](auto& each) { return each.second; });
    };
    const auto [engine, most] = largest(waves_by_engine);
    if (most < kNearlyAllWaves * waves()) {
      const auto [busiest, its_cycles] = largest(cycles_by_engine);
      if (its_cycles <= kNearlyAllWaves * cycles) return;
      return add("one-engine", Severity::kWarning,
                 fmt::format("one shader engine of {} had nearly all the work: engine {} has {} of the busy cycles, "
                             "though the waves were spread over the engines",
                             engines, busiest, share_text(its_cycles / cycles)),
                 "look for a few thread groups that run far longer than the rest; to list the waves: " + list_waves(),
                 {fmt::format("shader engine {}", busiest)});
    }
    add("one-engine", Severity::kWarning,
        fmt::format("one shader engine of {} had {} the work: engine {} ran {:.0f} of {:.0f} waves, though {} is large "
                    "enough to be spread over the engines",
                    engines, most < waves() ? "nearly all" : "all", engine, most, waves(), wide.name),
        "look for a CU mask on the queue, such as HSA_CU_MASK or one that the profiler sets; the durations are "
        "those of one engine",
        {fmt::format("shader engine {}", engine)});
  }

  void find_low_occupancy() {
    const double slots = wave_slots_per_engine(summary_.device.value_or(RgpDevice()));
    double wave_cycles = 0;
    double busy_cycles = 0;
    for (const RgpStream& stream : summary_.streams) {
      // An engine cannot hold more waves than it has slots, so the description is of another GPU.
      if (static_cast<double>(stream.peak_waves.value_or(0)) > slots) return;
      busy_cycles += static_cast<double>(stream.busy_cycles.value_or(0));
      wave_cycles += static_cast<double>(stream.busy_cycles.value_or(0)) * stream.mean_waves.value_or(0);
    }
    if (wave_cycles == 0 || wave_cycles >= kLowOccupancy * slots * busy_cycles) return;
    const std::string evidence =
        fmt::format("a busy engine held {:.1f} waves on average, {} of its {:.0f} slots", wave_cycles / busy_cycles,
                    format_percent(wave_cycles / busy_cycles / slots), slots);
    if (workload_.waves >= waves() && workload_.small_ns > kMostOfTheTime * workload_.dispatch_ns) {
      const Workload::Dispatch& small = workload_.longest_small;
      add("small-dispatches", Severity::kWarning,
          fmt::format("occupancy was low, since the dispatches are too small to fill the GPU: {}, and {} ran only {}{}",
                      evidence, small.name, counted(small.waves, "wave"),
                      saw_whole_gpu() ? "" : " on the traced engines"),
          "give each dispatch more thread groups, merge small ones, or let them overlap", {small.name});
    } else {
      add("low-occupancy", Severity::kWarning, fmt::format("occupancy was low: {}", evidence),
          "look for kernels with many registers or much LDS, or waves that end as fast as they start; to list the "
          "waves: " +
              list_waves());
    }
  }

  void find_wrong_clock() {
    using namespace rgp::rules;
    const RgpClock& stated = summary_.clocks.shader;
    if (!stated.recovered_hz) return find_unknown_clock();
    // The shader clock's problem is listed before the memory clock's.
    const rgp::Rule& rule = !stated.hz                                        ? kZeroClock
                            : stated.origin == rgp::ClockOrigin::kSubstituted ? kSubstitutedClock
                                                                              : kClockDisagrees;
    const RgpProblem* problem = summary_.find_problem(rule.name);
    const std::string given = stated.hz ? rgp::format_hz(*stated.hz) : "zero";
    const std::string recovered = rgp::format_hz(*stated.recovered_hz);
    if (problem == nullptr || given == recovered) return find_unknown_clock();
    add("wrong-clock", Severity::kWarning,
        fmt::format("the capture's shader clock is wrong: it says {}, but the trace ran at {}; {}", given, recovered,
                    summary_.has_guessed_clock()
                        ? "the traces without real-time tokens are timed wrongly here too"
                        : "the times here are right, but other tools may use the capture's clock"),
        problem->remedy);
  }

  void find_unknown_clock() {
    if (!summary_.has_guessed_clock()) return;
    const RgpClockChoice guess = summary_.timing.fixed_clock.value_or(RgpClockChoice());
    add("unknown-clock", Severity::kWarning,
        fmt::format("the shader clock is unknown: the times are only relative, since they are based on {}, which is {}",
                    rgp::format_hz(guess.hz.value_or(0)),
                    guess.source == rgp::ClockSource::kDevice    ? "the device's peak"
                    : guess.source == rgp::ClockSource::kAssumed ? "assumed"
                                                                 : "the capture's own value, but not a measurement"),
        fmt::format("replace {0} with the true clock: {1} --shader-clock {0}", rgp::kUnknownHz,
                    command_on("info", summary_.file)));
  }

  RgpSummary& summary_;
  const Workload& workload_;
  bool knows_gaps_ = false;  // The dispatches' times tell when the GPU was idle.
};

}  // namespace

void conclude(RgpSummary& summary, const Workload& workload, bool lost_contents) {
  CaptureJudge(summary, workload).judge(lost_contents);
}

}  // namespace rackgauge::capture
