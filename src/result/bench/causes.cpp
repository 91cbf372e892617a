// What went wrong in a run, whether or not it had a limit to meet.

#include "base/units.h"
#include "result/bench/analysis.h"
#include "result/bench/gpu_findings.h"

namespace rackgauge {
namespace {

// Any host stops a program for some milliseconds now and then. A finding takes more.
constexpr Nanos kLeastStallTime = 100 * kMillisecond;
constexpr double kLeastStallShare = 0.03;
constexpr Nanos kStallThatAlwaysCounts = kSecond;
// A passing disturbance of a step that nothing rests on only flags that step.
constexpr double kShareOfStepsThatIsLasting = 1.0 / 3;

// The steps that had one cause.
struct Occurrences {
  size_t count = 0;
  const StepResult* worst = nullptr;
  std::string where;  // " in step 3, the worst of 4", unless the run has only one.
  bool in_a_judged_step = false;
};

class CauseFinder {
 public:
  CauseFinder(BenchResult& run, std::span<const size_t> judged_steps)
      : run_(run), is_judged_(run.started_steps(), run.plan.is_single()) {
    for (size_t index = 0; index < run.started_steps(); ++index) steps_.push_back(&run.started_step(index));
    for (const size_t index : judged_steps) is_judged_[index] = true;
  }

  void find() {
    if (steps_.empty()) return;
    const bool lossy = find_loss();
    bool starved = false;
    for (const RunEnd end : {RunEnd::kClient, RunEnd::kServer}) {
      starved |= find_throttling(end);
      starved |= find_starvation(end);
    }
    // Those causes stall a link, and a stalled link falls behind: one cause gets one finding. None explains an outage.
    const bool stalls_are_explained = (lossy || starved) && std::ranges::none_of(steps_, &StepResult::had_outage);
    if (stalls_are_explained || find_stall() || run_.status != Status::kOk) return;
    if (run_.plan.is_single()) find_saturation();
  }

 private:
  std::string host_at(RunEnd end) const { return end == RunEnd::kClient ? run_.host.name : host_names(run_).back(); }

  // `amount` gives how bad the cause was in a step, and 0 if the step did not have it.
  Occurrences find_steps(auto amount) const {
    Occurrences seen;
    size_t number = 0;
    for (size_t index = 0; index < steps_.size(); ++index) {
      if (!(amount(*steps_[index]) > 0)) continue;
      ++seen.count;
      seen.in_a_judged_step |= is_judged_[index];
      if (seen.worst != nullptr && amount(*steps_[index]) <= amount(*seen.worst)) continue;
      seen.worst = steps_[index];
      number = index + 1;
    }
    if (steps_.size() > 1) seen.where = fmt::format(" in step {}", number);
    if (seen.count > 1) seen.where += fmt::format(", the worst of {}", seen.count);
    return seen;
  }

  // A cause matters if it touched a judged step, lasted, or hid a knee.
  bool matters(const Occurrences& seen) const {
    const bool lasted =
        static_cast<double>(seen.count) >= kShareOfStepsThatIsLasting * static_cast<double>(steps_.size());
    return seen.count > 0 &&
           (seen.in_a_judged_step || lasted || std::ranges::any_of(run_.curves, &Curve::knee_is_obscured));
  }

  bool find_loss() {
    const auto lost_if = [](bool overfilled) {
      return [=](const StepResult& step) {
        return step.overfilled == overfilled && step.lost_packets() ? step.loss->share : 0;
      };
    };
    const Occurrences below_capacity = find_steps(lost_if(false));
    const Occurrences seen = below_capacity.count > 0 ? below_capacity : find_steps(lost_if(true));
    if (seen.count == 0) return false;
    const StepResult& step = *seen.worst;
    const PacketLoss loss = *step.loss;
    const std::optional<PacketLoss> at_server = step.health_at(RunEnd::kServer).loss;
    const std::string_view end = at_server && at_server->share == loss.share ? "server" : "client";
    const bool in_own_qdisc = loss.in_own_qdisc > loss.lost / 2;
    const std::string_view fate = step.lost_ops  ? "datagrams, or their answers, were lost"
                                  : in_own_qdisc ? "packets were dropped by its own queue discipline"
                                                 : "packets were lost and resent";
    Finding finding{"loss", Severity::kWarning,
                    fmt::format("{} of the {}'s {}{} ({:.0f} of {:.0f})", format_percent(loss.share), end, fate,
                                seen.where, loss.lost, loss.sent),
                    remedy_for_loss(step, in_own_qdisc ? end : ""), host_names(run_)};
    if (step.overfilled) {
      finding.severity = Severity::kNote;
      finding.message += ", only while rackgauge overloaded the link on purpose";
      finding.remedy =
          "no action is needed, unless the link must take an overload without loss; in that case, deepen its queue";
    }
    run_.add(std::move(finding));
    return !step.overfilled;
  }

  std::string remedy_for_loss(const StepResult& step, std::string_view dropping_end) const {
    if (!dropping_end.empty())
      return fmt::format("deepen the queue that 'tc -s qdisc' shows on the {}, or pace the bursts", dropping_end);
    constexpr std::string_view kHardware = "check the cables, optics and the switch ports' error counters";
    if (!step.is_paced() || !step.kept_up()) {
      return fmt::format("try a much lower, steady --qps: if the loss stays, {}; if the loss stops, a queue overflowed",
                         kHardware);
    }
    if (run_.plan.arrival.kind == Arrival::Kind::kConstant)
      return fmt::format("{}, and that each queue on the path can hold a whole message", kHardware);
    return fmt::format(
        "deepen the queue on the path, or pace the bursts; if evenly spaced arrivals also lose packets, {}", kHardware);
  }

  bool find_throttling(RunEnd end) {
    const Occurrences seen = find_steps([&](const StepResult& step) { return step.health_at(end).throttled; });
    if (!matters(seen)) return false;
    const bool sleeps = run_.plan.wait == "sleep";
    Finding finding{
        "throttled",
        Severity::kWarning,
        fmt::format("the {} was throttled by its cgroup's CPU quota for {} of the time{}", name_of(kRunEnds, end),
                    format_percent(seen.worst->health_at(end).throttled), seen.where),
        fmt::format("raise the {}'s quota (cpu.max, or the container's CPU limit) above one CPU for each "
                    "worker{}",
                    name_of(kRunEnds, end),
                    sleeps ? "" : ", or add --wait sleep, since a polling worker uses a whole CPU"),
        {host_at(end)}};
    name_in_finding(seen.worst->health_at(end).throttled_by, finding);
    run_.add(std::move(finding));
    return true;
  }

  bool find_starvation(RunEnd end) {
    const Occurrences seen = find_steps([&](const StepResult& step) { return step.health_at(end).starved; });
    if (!matters(seen)) return false;
    const std::string_view flag = end == RunEnd::kClient                ? "--cpus"
                                  : run_.peer && run_.peer->own_process ? "--peer-cpus"
                                                                        : "'serve --cpus' (with --ssh, --peer-cpus)";
    Finding finding{"busy-host",
                    Severity::kWarning,
                    fmt::format("the {}'s host is busy: a worker waited for its CPU for {} of the time{}, so the "
                                "figures may reflect the host and not only the link",
                                name_of(kRunEnds, end), format_percent(seen.worst->health_at(end).starved), seen.where),
                    fmt::format("stop the other work on {}, or choose idle CPUs with {}", host_at(end), flag),
                    {host_at(end)}};
    name_in_finding(seen.worst->health_at(end).starved_by, finding);
    run_.add(std::move(finding));
    return true;
  }

  bool find_stall() {
    const Occurrences seen = find_steps([](const StepResult& step) {
      const Stalls stalls = step.stall_times();
      const bool adds_up =
          stalls.total >= kLeastStallTime && to_seconds(stalls.total) >= kLeastStallShare * to_seconds(step.window);
      const bool notable = adds_up || stalls.longest >= kStallThatAlwaysCounts || stalls.in_warmup > 0;
      const bool is_expected = step.overfilled && step.lost_packets() && !step.had_outage();
      return notable && !is_expected ? stalls.total + stalls.in_warmup : 0;
    });
    if (seen.count == 0) return false;
    run_.add({"stall", Severity::kWarning, describe_stalls(*seen.worst) + seen.where,
              "look for what paused the link or either end; each step's tail lists its stalls, with their times",
              host_names(run_)});
    return true;
  }

  void find_saturation() {
    const Occurrences seen = find_steps([](const StepResult& step) { return step.kept_up() ? 0 : step.shortfall; });
    if (seen.count == 0) return;
    run_.add({"saturated", Severity::kWarning, describe_shortfall(*seen.worst) + seen.where,
              seen.worst->has(Flag::kGeneratorBound) ? "rackgauge's worker was the limit, so add --threads"
                                                     : "lower the rate, or keep more operations in flight with "
                                                       "--depth; --sweep auto finds what the link carries",
              host_names(run_)});
  }

  BenchResult& run_;
  std::vector<const StepResult*> steps_;  // With the unfinished one.
  std::vector<bool> is_judged_;
};

}  // namespace

void add_causes(BenchResult& run, std::span<const size_t> judged_steps) {
  for (Finding& finding : gpu_findings(run.link, host_names(run))) run.add(std::move(finding));
  CauseFinder(run, judged_steps).find();
}

std::vector<std::string> host_names(const BenchResult& run) {
  std::vector<std::string> hosts = {run.host.name};
  if (!run.peer) return hosts;
  const bool has_name = run.peer->host && !run.peer->host->name.empty();
  const std::string& other = has_name ? run.peer->host->name : run.peer->address;
  if (other != hosts.front()) hosts.push_back(other);
  return hosts;
}

}  // namespace rackgauge
