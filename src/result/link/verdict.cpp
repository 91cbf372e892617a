// analyse() of a link: each figure or the reason for its absence, and then the findings and the outcome.
#include <fmt/format.h>

#include "base/units.h"
#include "result/bench/analysis.h"
#include "result/bench/gpu_findings.h"
#include "result/bench/knee.h"
#include "result/link/bottleneck.h"
#include "result/link/evidence.h"
#include "result/objection.h"

namespace rackgauge {
namespace {

// Fewer packets cannot show a loss of 0.1%.
constexpr double kFewestPacketsJudged = 1000;
constexpr double kMostKneeOverCapacity = 1.05;
// A virtual link is as fast as its host's CPUs happen to be.
constexpr double kShareAfterAFallWithoutRate = 0.5;
// A stall this long is an outage even if no loss was counted, since loss during a warm-up is not counted.
constexpr Nanos kShortestLinkOutage = kSecond;
constexpr const char* kBlackHoleReason = "large packets do not pass";

class LinkJudge {
 public:
  explicit LinkJudge(LinkResult& link) : link_(link) {}

  void judge() {
    static_cast<Judgement&>(link_) = {Outcome::kPass};
    link_.reasons = {};
    read_path();
    read_idle_latency();
    link_.directions = {read_direction(RunEnd::kClient), read_direction(RunEnd::kServer)};
    read_knee();

    link_.outcome_reason = pass_words();
    if (std::optional<Finding> hole = black_hole_finding(link_.path.probes, link_.path.uses_tcp, subjects()))
      count_against({Outcome::kFail, "the path drops large packets", std::move(*hole)});
    judge_loss();
    judge_capacity();
    for (Finding& finding : gpu_findings(link_.path.facts, hosts())) link_.add(std::move(finding));
    if (link_.status != Status::kOk) count_against(early_end_of(link_));
    if (link_.outcome == Outcome::kPass) judge_gaps();
  }

 private:
  // Why something that should have run did not.
  std::string why_not_run() const {
    return link_.status == Status::kOk ? "the time ran out before it was measured" : "the run ended early";
  }

  void read_path() {
    const LinkPath& path = link_.path;
    link_.path_mtu_bytes = path.probe_failure.empty() ? path.mtu_bytes() : std::nullopt;
    link_.line_rate = line_rate_of(path, link_.expected_bits_per_s);
    std::string unknown;
    if (!path.crosses_network) {
      unknown = "no network is crossed";
    } else if (path.probes.empty() && path.probe_failure.empty()) {
      unknown = why_not_run();
    }
    if (!link_.path_mtu_bytes) {
      link_.reasons.path_mtu_bytes = !path.probe_failure.empty() ? "the probes failed: " + path.probe_failure
                                     : unknown.empty()           ? "the adapter reports no MTU"
                                                                 : unknown;
    }
    if (link_.line_rate) return;
    const std::string& device = path.ports.client.device;
    link_.reasons.line_rate = !unknown.empty() ? unknown : (device.empty() ? "the port" : device) + " has no line rate";
  }

  void read_idle_latency() {
    const LinkRun* const run = link_.run_of(LinkStage::kIdle);
    link_.idle_ns = run != nullptr && run->step() != nullptr ? run->step()->response_ns : std::nullopt;
    link_.is_simulated = link_.idle_ns && run->step()->has(Flag::kSimulated);
    if (!link_.idle_ns) link_.reasons.idle_ns = why_not_run();
  }

  HostLimit host_limit(RunEnd from) const {
    std::optional<double> needed;
    if (link_.line_rate) needed = kLeastLineRateShare * link_.line_rate->payload_bytes_per_s;
    return find_bottleneck(link_, from, needed);
  }

  LinkDirection read_direction(RunEnd from) const {
    LinkDirection direction{.from = from};
    const std::string not_run = link_.path.is_black_hole(from) ? kBlackHoleReason : why_not_run();
    const auto [loss, doubt] = loss_evidence(link_, from);
    direction.loss = loss;
    if (!loss)
      direction.reasons.loss = !link_.path.crosses_network ? "the transport sends no packets"
                               : doubt.empty()             ? not_run
                                                           : doubt;

    const std::vector<size_t> ranked = ranked_capacity_runs(link_, from);
    if (ranked.empty()) {
      direction.reasons.bytes_per_s = direction.reasons.line_rate_share = not_run;
      return direction;
    }
    const StepResult& best = *link_.runs[ranked.front()].step();
    direction.run = ranked.front();
    direction.bytes_per_s = sustained_bytes_per_s(best);
    direction.threads = best.threads;
    direction.limited_by = host_limit(from).cause;
    if (link_.line_rate) direction.line_rate_share = *direction.bytes_per_s / link_.line_rate->payload_bytes_per_s;
    direction.reasons.line_rate_share = link_.reasons.line_rate;
    return direction;
  }

  void read_knee() {
    const LinkRun* const run = link_.run_of(LinkStage::kCurve);
    link_.knee = run != nullptr ? run->result.knee : std::nullopt;
    const LinkDirection& direction = link_.directions.front();
    if (link_.knee && direction.bytes_per_s && direction.limited_by == Bottleneck::kLink &&
        link_.path.crosses_network) {
      const double most = kMostKneeOverCapacity * *direction.bytes_per_s;
      CurveMarker& knee = *link_.knee;
      if (knee.bytes_per_s > most) {
        link_.knee.reset();
        link_.reasons.knee =
            "short steps carried more than the link can sustain, as happens when a shaper allows bursts";
        return;
      }
      if (knee.ops_per_s_high && knee.ops_per_s && knee.bytes_per_s > 0)
        knee.ops_per_s_high = std::min(*knee.ops_per_s_high, *knee.ops_per_s * most / *knee.bytes_per_s);
    }
    if (link_.knee) return;
    const bool is_lossy = shows_loss(link_);
    link_.reasons.knee = run != nullptr && run->result.status == Status::kOk ? run->result.knee_reason
                         : link_.path.is_black_hole(RunEnd::kClient)         ? kBlackHoleReason
                         : is_lossy ? "the link loses packets, so its latency under load is not steady"
                                    : why_not_run();
  }

  std::vector<std::string> hosts() const {
    BenchResult ends{.peer = link_.peer};
    ends.host = link_.host;
    return host_names(ends);
  }

  std::vector<std::string> subjects() const {
    std::vector<std::string> names = hosts();
    for (const std::string& device : {link_.path.ports.client.device, link_.path.ports.server.device}) {
      if (!device.empty() && std::ranges::count(names, device) == 0) names.push_back(device);
    }
    return names;
  }

  void count_against(Objection objection) {
    if (objection.finding.subjects.empty()) objection.finding.subjects = subjects();
    raise_objection(link_, std::move(objection));
  }

  std::string line_rate_words() const { return format_bit_rate(link_.line_rate->bits_per_s / 8); }

  std::string pass_words() const {
    const bool has_packets = link_.path.crosses_network;
    if (link_.line_rate) {
      return fmt::format("both directions carry {}{}", line_rate_words(),
                         has_packets ? ", with no loss and no MTU black hole" : "");
    }
    return fmt::format("{}. Capacity was not judged, since {}: give --expect",
                       has_packets ? "no loss and no MTU black hole" : "both directions work", link_.reasons.line_rate);
  }

  void judge_loss() {
    std::vector<std::string> clauses;
    std::optional<RunEnd> own_queue;
    for (const LinkDirection& direction : link_.directions) {
      if (!shows_loss(link_, direction.from)) continue;
      const PacketLoss& loss = *direction.loss;
      if (loss.in_own_qdisc > loss.lost / 2) own_queue = direction.from;
      clauses.push_back(fmt::format("{} of the packets {} ({:.0f} of {:.0f})", format_percent(loss.share),
                                    direction_words(direction.from), loss.lost, loss.sent));
    }
    if (clauses.empty()) return;
    count_against(
        {Outcome::kFail,
         "the link loses packets",
         {"loss", Severity::kError,
          fmt::format("well below its capacity, the link lost {}", fmt::join(clauses, ", and ")),
          own_queue ? fmt::format("run 'tc -s qdisc' on the {} to see which queue drops the packets",
                                  name_of(kRunEnds, *own_queue))
                    : "check the cables, optics and the switch ports' error counters, and look for other traffic"}});
  }

  static std::string carried_words(const LinkDirection& direction) {
    return fmt::format("{} {} ({})", format_bit_rate(*direction.bytes_per_s), direction_words(direction.from),
                       format_percent(*direction.line_rate_share));
  }

  void judge_capacity() {
    std::vector<std::string> slow;
    std::string_view which;
    for (const LinkDirection& direction : link_.directions) {
      if (direction.line_rate_share.value_or(1) >= kLeastLineRateShare) continue;
      if (direction.limited_by != Bottleneck::kLink) {
        blame_host(direction);
        continue;
      }
      which = slow.empty() ? direction_words(direction.from) : "in both directions";
      slow.push_back(carried_words(direction));
    }
    if (slow.empty()) return;
    count_against(
        {Outcome::kFail,
         fmt::format("the link is too slow for {} {}", line_rate_words(), which),
         {"below-line-rate", Severity::kError,
          fmt::format("{} can carry {} of payload, and the link carried {}", line_rate_words(),
                      format_bit_rate(link_.line_rate->payload_bytes_per_s), fmt::join(slow, " and ")),
          link_.find("loss") != nullptr
              ? "fix the packet loss first, since loss slows the sender"
              : "check the rate of every port on the path, shapers, other traffic, and the adapters' PCIe links"}});
  }

  void blame_host(const LinkDirection& direction) {
    const auto [cause, end, share, culprit] = host_limit(direction.from);
    const std::string_view who = name_of(kRunEnds, end);
    const std::string host = end == RunEnd::kClient ? hosts().front() : hosts().back();
    Finding finding{"cpu-bound",
                    Severity::kError,
                    fmt::format("rackgauge's workers had no CPU to spare on the {}", who),
                    "give both ends more or faster CPUs, or use a transport that needs less CPU time",
                    {host}};
    if (cause == Bottleneck::kBusyHost) {
      finding = {"busy-host",
                 Severity::kError,
                 fmt::format("the {}'s host is busy: a worker waited for its CPU for {} of the time", who,
                             format_percent(share)),
                 fmt::format("stop the other work on {}, and run again", host),
                 {host}};
    } else if (cause == Bottleneck::kThrottled) {
      finding = {
          "throttled",
          Severity::kError,
          fmt::format("the {} was throttled by its cgroup's CPU quota for {} of the time", who, format_percent(share)),
          fmt::format("raise the {}'s quota (cpu.max, or the container's CPU limit)", who),
          {host}};
    }
    name_in_finding(culprit, finding);
    // One cause gets one finding, though it slowed both directions.
    for (Finding& earlier : link_.findings) {
      if (earlier.code != finding.code || earlier.subjects != finding.subjects) continue;
      earlier.message += ", and " + carried_words(direction);
      return;
    }
    finding.message += ", so the link may carry more than " + carried_words(direction);
    count_against({Outcome::kInconclusive, "the hosts' CPUs were the limit, not the link", std::move(finding)});
  }

  // The packets of the capacity runs, if they lost none. Such a link loses none at a lighter load either.
  double carried_without_loss(RunEnd from) const {
    double sent = 0;
    for (const size_t index : runs_of(link_, LinkStage::kCapacity, from)) {
      const std::optional<PacketLoss> loss = link_.runs[index].step()->health_at(from).loss;
      if (!loss || loss->at_worst().lost > 0) return 0;
      sent += loss->sent;
    }
    return sent;
  }

  // In words; empty unless the link had become much slower by the time of the curve, and too slow for any line rate.
  std::string fall_during_curve() const {
    const LinkRun* const run = link_.run_of(LinkStage::kCurve);
    const LinkDirection& direction = link_.directions.front();
    const std::optional<double> least = run != nullptr ? least_capacity(run->result.steps) : std::nullopt;
    if (!least || !direction.bytes_per_s || direction.limited_by != Bottleneck::kLink) return {};
    const double carried = *least * static_cast<double>(run->result.steps.front().request.size);
    const bool is_enough = link_.line_rate && carried >= kLeastLineRateShare * link_.line_rate->payload_bytes_per_s;
    if (is_enough ||
        carried >= (link_.line_rate ? kShareAfterAFall : kShareAfterAFallWithoutRate) * *direction.bytes_per_s)
      return {};
    return fmt::format("the link's capacity changed: it carried {} {}, but during the later sweep only {}",
                       format_bit_rate(*direction.bytes_per_s), direction_words(direction.from),
                       format_bit_rate(carried));
  }

  // The first thing that a pass needs and that was not shown, in words. Empty if there is none.
  std::string first_gap() const {
    if (link_.path.crosses_network && (link_.path.probes.empty() || !link_.path.probe_failure.empty()))
      return "a black hole was not ruled out: " + (link_.path_mtu_bytes ? why_not_run() : link_.reasons.path_mtu_bytes);
    for (const LinkDirection& direction : link_.directions) {
      const std::string_view which = direction_words(direction.from);
      if (!direction.bytes_per_s)
        return fmt::format("the capacity {} is unknown: {}", which, direction.reasons.bytes_per_s);
      if (!link_.path.crosses_network) continue;
      if (!direction.loss) return fmt::format("the loss {} is unknown: {}", which, direction.reasons.loss);
      if (direction.loss->at_worst().is_notable())
        return fmt::format("the loss {} is in doubt: {}", which, describe_doubt(*direction.loss));
      if (direction.loss->sent + carried_without_loss(direction.from) < kFewestPacketsJudged)
        return fmt::format("only {:.0f} packets were sent {}, too few to show loss", direction.loss->sent, which);
      if (curve_suggests_loss(link_, direction.from))
        return fmt::format(
            "the sweep seemed to lose packets {} below capacity, and the time ran out before the loss could be "
            "confirmed",
            which);
    }
    if (std::string fall = fall_during_curve(); !fall.empty()) return fall;
    for (const LinkRun& run : link_.runs) {
      const auto step = std::ranges::find_if(run.result.steps, [](const StepResult& each) {
        return std::max(each.stall_times().longest, each.stall_times().in_warmup) >= kShortestLinkOutage;
      });
      if (step != run.result.steps.end()) return "there was an outage, in which " + describe_stalls(*step);
    }
    return {};
  }

  void judge_gaps() {
    if (std::string gap = first_gap(); !gap.empty()) {
      count_against({Outcome::kInconclusive,
                     "part of the link could not be judged",
                     {"not-judged", Severity::kError, std::move(gap),
                      "run again, or measure for longer with 'rackgauge bench'"}});
    }
  }

  LinkResult& link_;
};

}  // namespace

void analyse(LinkResult& result) { LinkJudge(result).judge(); }

}  // namespace rackgauge
