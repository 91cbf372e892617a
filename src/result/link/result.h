// The result of `link`. docs/reference/link.md describes the keys.
#pragma once

#include "result/bench/result.h"
#include "result/link/line_rate.h"

namespace rackgauge {

// What one of the runs was for.
enum class LinkStage { kIdle, kSizing, kCapacity, kLoss, kCurve };

inline constexpr auto kLinkStages = std::to_array<Named<LinkStage>>({{"idle", LinkStage::kIdle},
                                                                     {"sizing", LinkStage::kSizing},
                                                                     {"capacity", LinkStage::kCapacity},
                                                                     {"loss", LinkStage::kLoss},
                                                                     {"curve", LinkStage::kCurve}});
constexpr const auto& names_of(LinkStage) { return kLinkStages; }

struct LinkRun {
  // Its only step, or a curve's peak. Null if it ended before that.
  const StepResult* step() const { return result.steps.empty() ? nullptr : &result.steps.front(); }

  LinkStage stage = LinkStage::kSizing;
  RunEnd from = RunEnd::kClient;  // The end that offered the load.
  BenchResult result;
  RACKGAUGE_FIELDS(open_ended(stage), from, result)
};

// What kept a direction from carrying more. All but the first are the measuring hosts' doing.
enum class Bottleneck { kLink, kCpu, kBusyHost, kThrottled };

inline constexpr auto kBottlenecks = std::to_array<Named<Bottleneck>>({{"link", Bottleneck::kLink},
                                                                       {"cpu", Bottleneck::kCpu},
                                                                       {"busy-host", Bottleneck::kBusyHost},
                                                                       {"throttled", Bottleneck::kThrottled}});
constexpr const auto& names_of(Bottleneck) { return kBottlenecks; }

struct LinkDirection {
  // For each figure that has no value, why.
  struct Reasons {
    std::string bytes_per_s, line_rate_share, loss;
    RACKGAUGE_FIELDS(if_set(bytes_per_s), if_set(line_rate_share), if_set(loss))
  };

  RunEnd from = RunEnd::kClient;
  std::optional<double> bytes_per_s;      // Of payload.
  std::optional<double> line_rate_share;  // Of LineRate::payload_bytes_per_s.
  std::optional<unsigned> threads;
  std::optional<Bottleneck> limited_by;
  std::optional<size_t> run;       // The one that measured `bytes_per_s`.
  std::optional<PacketLoss> loss;  // Below capacity.
  Reasons reasons;
  RACKGAUGE_FIELDS(from, bytes_per_s, line_rate_share, threads, limited_by, run, loss, reasons)
};

struct LinkResult : Envelope, Judgement {
  static constexpr std::string_view kName = "link";

  // For each member that has no value, why.
  struct Reasons {
    std::string idle_ns, line_rate, path_mtu_bytes, knee;
    RACKGAUGE_FIELDS(if_set(idle_ns), if_set(line_rate), if_set(path_mtu_bytes), if_set(knee))
  };

  // The last run of that stage, or null.
  const LinkRun* run_of(LinkStage stage) const {
    const auto found = std::ranges::find(runs.rbegin(), runs.rend(), stage, &LinkRun::stage);
    return found == runs.rend() ? nullptr : &*found;
  }

  // The analysis sets these, and the Judgement.
  std::string outcome_reason;
  std::vector<LinkDirection> directions;  // The client's first.
  std::optional<Percentiles> idle_ns;     // The round trip of a small message.
  std::optional<LineRate> line_rate;
  std::optional<uint64_t> path_mtu_bytes;
  std::optional<CurveMarker> knee;  // Its step is one of the curve's run.
  Reasons reasons;
  bool is_simulated = false;  // Software stood in for the link.

  std::optional<PeerInfo> peer;
  LinkPath path;
  std::optional<double> expected_bits_per_s;
  std::vector<LinkRun> runs;  // In the order in which they ran.
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), inherited<Judgement>(*this), outcome_reason, directions, idle_ns,
                   line_rate, path_mtu_bytes, knee, reasons, keyed("simulated", is_simulated), peer, path,
                   expected_bits_per_s, runs)
};

// Draws every conclusion from the path and the runs. docs/reference/link.md has the rules.
void analyse(LinkResult& result);

// Makes a result that was read from a file fit for the views. Its conclusions stand, but one that did not end keeps no
// pass.
void complete_saved(LinkResult& result);

}  // namespace rackgauge
