#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/topology.h"
#include "bench/workload.h"
#include "load/load_spec.h"
#include "result/bench/requirement.h"

namespace rackgauge {

inline constexpr uint16_t kDefaultPort = 18600;

inline constexpr uint16_t kPerftestPort = 18515;

// With a perftest kind, either perftest's server or ours may answer.
enum class PeerKind { kRackgauge, kPerftestBandwidth, kPerftestLatency };
inline constexpr auto kPeerKinds = std::to_array<Named<PeerKind>>({{"rackgauge", PeerKind::kRackgauge},
                                                                   {"perftest", PeerKind::kPerftestBandwidth},
                                                                   {"perftest-lat", PeerKind::kPerftestLatency}});

// Where the other end is.
struct PeerPlan {
  std::string host;              // Empty for a peer that we start ourselves.
  std::optional<uint16_t> port;  // Else kDefaultPort, or any free one for our own peer.
  std::string token;             // Empty if there is none.
  CpuList cpus;                  // For our own peer; empty leaves the choice to it.
  PeerKind kind = PeerKind::kRackgauge;
};

enum class Mode { kSequential, kPipeline };
inline constexpr auto kModes =
    std::to_array<Named<Mode>>({{"sequential", Mode::kSequential}, {"pipeline", Mode::kPipeline}});

// What to do at each message size.
enum class Procedure {
  kSingle,     // One step, at rates[0] or unpaced.
  kSweep,      // One step for each of `rates`.
  kAutoSweep,  // Find the peak, then the knee.
  kSloSearch,  // Find the highest rate that keeps `slo`.
};

// Everything that was asked for. complete() in plan_options.h chooses what is left open, and then it does not change.
struct Plan {
  Workload workload;
  PeerPlan peer;
  std::string device;
  CpuList cpus;  // Empty leaves the choice to us.
  std::vector<uint64_t> sizes;
  std::optional<Mode> mode;
  bool timed = true;
  bool explains = false;                   // With counters, and the causes of the tail.
  bool keeps_interval_histograms = false;  // For an interval log.

  Procedure procedure = Procedure::kSingle;
  std::vector<double> rates;  // Operations per second and thread.
  Arrival arrival;
  uint64_t seed = 1;
  std::optional<Requirement> slo;
  std::vector<Requirement> requirements;

  Nanos warmup = 200 * kMillisecond;
  Nanos cooldown = 0;
  Nanos sweep_duration = kSecond;
  Nanos duration = 3 * kSecond;   // Of a single run, or of the run that confirms an SLO.
  std::optional<uint64_t> iters;  // Per thread; ends a single run in place of `duration`.
  uint64_t repeat = 1;            // Passes over all the steps.

  // Whether the rates are our choice, and not the user's.
  bool searches() const { return procedure == Procedure::kAutoSweep || procedure == Procedure::kSloSearch; }
  std::optional<double> single_rate() const { return rates.empty() ? std::nullopt : std::optional(rates.front()); }
  StepSchedule schedule_for(const StepRequest& request) const;
  StepParams params_for(const StepRequest& request) const;
};

}  // namespace rackgauge
