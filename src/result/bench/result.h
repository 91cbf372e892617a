// The result of `bench`. docs/reference/results.md describes the keys. Indexes of steps count from 0.
#pragma once

#include <map>
#include <variant>

#include "result/bench/numa.h"
#include "result/bench/requirement.h"
#include "result/envelope.h"
#include "result/judgement.h"
#include "result/path_mtu.h"

namespace rackgauge {

struct PeerInfo {
  std::string address;
  std::optional<int> own_process;  // The pid of a peer that we started.
  std::optional<HostInfo> host;    // Known once it has answered.
  RACKGAUGE_FIELDS(address, own_process, host)
};

// What was asked for, with the defaults filled in.
struct PlanRecord {
  using Sweep = std::variant<std::vector<double>, std::string>;  // The rates, or "auto".

  // One step for each size, apart from repeats.
  bool is_single() const { return !sweep && !slo; }
  // Whether the rates were our choice, and not the user's.
  bool searches() const { return slo || (sweep && std::holds_alternative<std::string>(*sweep)); }

  bool is_paced() const { return !is_single() || ops_per_s_per_thread || bytes_per_s || share_of_peak; }
  bool rates_follow_peak() const { return share_of_peak || sweep_share_of_peak; }
  // Whether the step only measured the peak, for the rates that are shares of it.
  bool is_yardstick(const StepResult& step) const {
    return rates_follow_peak() && step.request.role == StepRole::kPeak;
  }

  std::string transport;
  std::optional<bool> uses_tcp;  // The data goes through both hosts' network stacks.
  std::optional<bool> crosses_network;
  std::string device;
  std::string op;
  bool direct_access = false;  // The CPU itself reads or writes the peer's memory.
  std::vector<uint64_t> sizes_bytes;
  unsigned threads = 0;
  std::string mode;
  uint32_t depth = 0;
  // Where the rates depend on the size or on its peak, the first of these is not set and the second is an empty list.
  std::optional<double> ops_per_s_per_thread;
  std::optional<Sweep> sweep;
  // At most one is set: the rate or rates as they were given, for all the threads of one direction together.
  std::optional<double> ops_per_s, bytes_per_s, share_of_peak;
  std::optional<std::vector<double>> sweep_bytes_per_s, sweep_share_of_peak;
  Arrival arrival;
  uint64_t seed = 0;
  std::optional<Requirement> slo;
  std::vector<Requirement> require;
  Nanos warmup = 0;
  std::optional<Nanos> duration;
  std::optional<Nanos> sweep_duration;
  std::optional<uint64_t> iters;
  uint64_t repeat = 1;
  std::vector<std::string> metrics;
  bool explain = false;
  bool bw_only = false;
  bool bidirectional = false;
  bool reverse = false;  // The server offered the load, and the client answered.
  std::string peer;
  Dictionary<std::string> tuning;
  bool verify = false;
  std::string wait;
  Nanos timeout = 0;
  RACKGAUGE_FIELDS(transport, uses_tcp, crosses_network, or_null(device), op, direct_access, sizes_bytes, threads, mode,
                   depth, ops_per_s_per_thread, keyed("sweep_ops_per_s_per_thread", sweep), if_set(ops_per_s),
                   if_set(bytes_per_s), if_set(share_of_peak), if_set(sweep_bytes_per_s), if_set(sweep_share_of_peak),
                   arrival, seed, slo, require, in_seconds(warmup), in_seconds(duration), in_seconds(sweep_duration),
                   iters, repeat, metrics, explain, bw_only, bidirectional, reverse, peer, tuning, verify, wait,
                   in_seconds(timeout))
};

// A step that marks a place on a curve, at the rate that it carried: the knee, or the highest rate within the SLO.
struct CurveMarker {
  static CurveMarker at(std::span<const StepResult> steps, size_t index);

  std::optional<size_t> step;
  std::optional<double> ops_per_s;
  std::optional<double> ops_per_s_per_thread;
  std::optional<double> bytes_per_s;
  std::optional<double> target_ops_per_s;
  std::optional<Percentiles> response_ns;
  std::optional<Quiet> quiet;
  std::optional<double> ops_per_s_low, ops_per_s_high;  // Bound a knee with 90% confidence.
  RACKGAUGE_FIELDS(step, ops_per_s, ops_per_s_per_thread, bytes_per_s, target_ops_per_s, response_ns, quiet,
                   if_set(ops_per_s_low), if_set(ops_per_s_high))
};

struct SloResult {
  CurveMarker marker;  // Of the step that confirmed the rate. Empty if no rate kept the limit.
  std::optional<Requirement> limit;
  std::string reason;  // Why the marker is empty.
  RACKGAUGE_FIELDS(flattened(marker), limit, or_null(reason))
};

// The steps of the first pass at one message size, and what they show.
struct Curve {
  std::optional<size_t> knee_step() const { return knee ? knee->step : std::nullopt; }
  std::optional<size_t> slo_step() const { return slo ? slo->marker.step : std::nullopt; }
  std::optional<size_t> peak_step() const { return peak ? peak->step : std::nullopt; }
  bool missed_slo() const { return slo && !slo->marker.ops_per_s; }
  size_t last_step() const { return first_step + step_count - 1; }

  uint64_t size = 0;
  size_t first_step = 0;
  size_t step_count = 0;
  std::optional<CurveMarker> knee;
  std::string knee_reason;        // Why there is no knee.
  bool knee_is_obscured = false;  // By steps that were disturbed.
  std::optional<SloResult> slo;
  std::optional<CurveMarker> peak;  // The most that was carried. The analysis sets it, for a sweep or a search.
  RACKGAUGE_FIELDS(keyed("size_bytes", size), first_step, step_count, knee, or_null(knee_reason), knee_is_obscured, slo,
                   peak)
};

// A step that missed a requirement.
struct Miss {
  size_t step = 0;
  Requirement require;
  // The one that fits the requirement is set, to NaN if nothing was measured.
  std::optional<double> measured_ns, measured_bytes_per_s, measured_ops_per_s, measured_share;
  std::string message;  // "step 3 (64 B, 2.00k ops/s) missed p99<50us: p99 was 63.1 us".
  RACKGAUGE_FIELDS(step, require, if_set(measured_ns), if_set(measured_bytes_per_s), if_set(measured_ops_per_s),
                   if_set(measured_share), message)
};

// The step whose figures stand for the run, in every view.
struct FocusStep {
  // The first of these that applies chooses the step.
  enum class Reason {
    kMissedLimit,       // The first step that missed a --require.
    kMissedSlo,         // The last step of a search that found no rate.
    kSlo,               // The step that confirmed the --slo.
    kKnee,              // The knee.
    kOnlyLoad,          // There is one size and rate, and this is its typical step.
    kHighestBandwidth,  // Among the typical steps, and if possible those that kept up.
  };

  size_t step = 0;  // One past the last if it is the unfinished step.
  Reason reason = Reason::kOnlyLoad;
  size_t repeats = 1;  // How many steps ran at its size and rate.
  // "Highest bandwidth: 2.05k ops/s, 2.00 MiB/s, with a p99 of 4.00 us". Only for the last two reasons: for the others,
  // a finding or a curve describes the step.
  std::string summary;
  RACKGAUGE_FIELDS(step, open_ended(reason), repeats, or_null(summary))
};

inline constexpr auto kFocusReasons =
    std::to_array<Named<FocusStep::Reason>>({{"missed-limit", FocusStep::Reason::kMissedLimit},
                                             {"missed-slo", FocusStep::Reason::kMissedSlo},
                                             {"slo", FocusStep::Reason::kSlo},
                                             {"knee", FocusStep::Reason::kKnee},
                                             {"only-load", FocusStep::Reason::kOnlyLoad},
                                             {"highest-bandwidth", FocusStep::Reason::kHighestBandwidth}});
constexpr const auto& names_of(FocusStep::Reason) { return kFocusReasons; }

// What a flag or a remark means for this run, with the figures of the worst step that has it.
struct Explanation {
  std::string name;
  std::vector<size_t> steps;
  std::string text;
  RACKGAUGE_FIELDS(name, steps, text)
};

// What the transport found or chose, such as the device and the MTU.
using LinkEntries = Dictionary<std::variant<uint64_t, std::string>>;

// In a result that we made, or that complete_saved() has seen, every index of a step is in range.
struct BenchResult : Envelope, Judgement {
  static constexpr std::string_view kName = "bench";

  std::span<const StepResult> steps_of(const Curve& curve) const {
    return std::span(steps).subspan(curve.first_step, curve.step_count);
  }
  // Whether a knee or an SLO was looked for, in one curve or in any. A file from elsewhere may have one without a plan.
  bool is_searched(const Curve& curve) const { return !plan.is_single() || curve.knee || curve.slo; }
  bool varies_rate() const { return !plan.is_single() || knee || slo; }
  // These two count the unfinished step too, as the last.
  size_t started_steps() const { return steps.size() + (unfinished_step ? 1 : 0); }
  const StepResult& started_step(size_t index) const { return index < steps.size() ? steps[index] : *unfinished_step; }

  std::string outcome_reason;  // Why the outcome is what it is, or why there is none.
  std::optional<PeerInfo> peer;
  LinkEntries link;
  bool link_is_simulated = false;  // A stand-in library took the place of the device.
  std::string clock_source;
  std::vector<unsigned> client_cpus;  // One for each worker. Empty until the ends are connected.
  std::vector<unsigned> server_cpus;
  BothEnds<std::optional<EndNuma>> numa;  // Likewise. None for an end that is not ours.
  PlanRecord plan;
  std::vector<StepResult> steps;
  std::optional<StepResult> unfinished_step;  // What had been measured when the run failed or was interrupted.
  std::vector<Curve> curves;                  // One for each size that was finished.
  std::vector<PacketSizes> packet_sizes;      // If the path was probed after a timeout.

  // The analysis sets the rest, and the Judgement. These three repeat the first curve's.
  std::optional<CurveMarker> knee;
  std::string knee_reason;
  std::optional<SloResult> slo;
  std::vector<Miss> missed;
  std::optional<FocusStep> focus;        // None if there is no step.
  std::optional<size_t> explained_step;  // The step whose tail shows what went wrong, if anything did.
  std::vector<Explanation> explanations;
  std::vector<CounterInfo> counter_info;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), inherited<Judgement>(*this), outcome_reason, peer, link,
                   not_stored(link_is_simulated), clock_source, client_cpus, server_cpus, numa, plan, steps,
                   unfinished_step, knee, or_null(knee_reason), slo, curves, missed, focus, explained_step,
                   explanations, counter_info, if_set(packet_sizes))
};

// Whether any step of the curve's size was unpaced or fell behind. If none was, the peak is only a lower bound.
bool filled_the_link(const BenchResult& result, const Curve& curve);

// Draws every conclusion from the plan, the steps and the curves of a run that is over. docs/reference/verdicts.md has
// the rules.
void analyse(BenchResult& result);

// Adds a note if workers of the run were far from their adapter.
void note_far_workers(const BenchResult& run, Judgement& judgement);

// Makes a result that was read from a file fit for the views. An earlier release or another program may have left out
// any key, and an edit may have put an index or a figure out of range. What the file has stands; what it lacks is
// worked out by the rules of analyse(), except that such a file never gains a pass.
void complete_saved(BenchResult& result);

}  // namespace rackgauge
