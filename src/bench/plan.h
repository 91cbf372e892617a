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
  unsigned count = 1;  // Servers, on consecutive ports. Each gets the whole workload.
  std::string source;  // Our own address, if it matters.
  bool control_over_fabric = false;
  double reported_bytes_per_unit = kMiB;  // Of the bandwidth that a perftest server is sent.
};

// What to do at each message size.
enum class Procedure {
  kSingle,     // One step, at rates[0] or unpaced.
  kSweep,      // One step for each of `rates`.
  kAutoSweep,  // Find the peak, then the knee.
  kSloSearch,  // Find the highest rate that keeps `slo`.
};

// Everything that was asked for. It does not change during the run.
struct Plan {
  Workload workload;
  PeerPlan peer;
  std::string device;
  CpuList cpus;  // Empty leaves the choice to us.
  std::vector<uint64_t> sizes;
  bool pipeline = false;
  bool timed = true;
  bool explains = false;                   // With counters, and the causes of the tail.
  bool keeps_interval_histograms = false;  // For an interval log.

  Procedure procedure = Procedure::kSingle;
  std::vector<double> rates;          // Operations per second and thread.
  std::optional<double> bytes_per_s;  // In place of a single rate, whatever the size.
  Arrival arrival;
  uint64_t seed = 1;
  std::optional<Requirement> slo;
  std::vector<Requirement> requirements;

  Nanos warmup = 200 * kMillisecond;
  Nanos cooldown = 0;
  Nanos sweep_duration = kSecond;
  Nanos duration = 3 * kSecond;      // Of a single run, or of the run that confirms an SLO.
  std::optional<uint64_t> iters;     // Per thread; ends a single run in place of `duration`.
  uint64_t repeats = 1;              // Of a single run. Only the latest is kept.
  uint64_t passes = 1;               // Over all the steps, each of which is kept.
  std::vector<std::string> command;  // As it was typed.
  std::string test;                  // What a drop-in command calls this, for its server.

  // Whether the rates are our choice, and not the user's.
  bool searches() const { return procedure == Procedure::kAutoSweep || procedure == Procedure::kSloSearch; }
  std::optional<double> single_rate(uint64_t size) const;
  StepSchedule schedule_for(const StepRequest& request) const;
  StepParams params_for(const StepRequest& request) const;
};

}  // namespace rackgauge
