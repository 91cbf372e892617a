#pragma once

#include "base/topology.h"
#include "load/load_spec.h"
#include "result/bench/requirement.h"
#include "transport/transport.h"

namespace rackgauge {

inline constexpr Nanos kDefaultTimeout = 5 * kSecond;

// The part of a run that both ends need. It is all the configuration that a server gets: each member travels as the
// option that sets it (plan_options.cpp).
struct Workload {
  const Transport* transport = nullptr;
  Op op = Op::kEcho;
  uint64_t max_size = 0;
  unsigned threads = 1;
  uint32_t depth = 0;  // 0 leaves the choice to complete().
  bool verify = false;
  WaitMode wait = WaitMode::kSpin;
  Nanos timeout = kDefaultTimeout;
  bool bidirectional = false;  // The server offers the same load back, over connections of its own.
  bool reverse = false;        // Only the server offers load.
  TransportOptions tuning;
  std::string metrics;  // Of each end's CPU, with commas between.

  CompletionSource completion_source() const { return transport->completion_source(link_spec()); }
  // Workers that answer, in one direction.
  unsigned responders() const { return completion_source() == CompletionSource::kPeerWorker ? threads : 0; }
  bool client_offers() const { return !reverse; }
  bool server_offers() const { return bidirectional || reverse; }
  // Each end lists first those of the direction from client to server.
  unsigned client_workers() const { return (client_offers() ? threads : 0) + (server_offers() ? responders() : 0); }
  unsigned server_workers() const { return (client_offers() ? responders() : 0) + (server_offers() ? threads : 0); }
  // Of one end.
  uint64_t buffer_bytes() const;
  // About all that each end takes for the run.
  uint64_t client_memory() const;
  uint64_t server_memory() const;
  LinkSpec link_spec() const;

  // Throws a usage error unless a step can have that size.
  void check_size(uint64_t size) const;
};

inline constexpr uint16_t kDefaultPort = 18600;

inline constexpr uint16_t kPerftestPort = 18515;

// With a perftest kind, either perftest's server or ours may answer.
enum class PeerKind { kRackgauge, kPerftestBandwidth, kPerftestLatency };
inline constexpr auto kPeerKinds = std::to_array<Named<PeerKind>>({{"rackgauge", PeerKind::kRackgauge},
                                                                   {"perftest", PeerKind::kPerftestBandwidth},
                                                                   {"perftest-lat", PeerKind::kPerftestLatency}});

// What --numa-node says. With neither member set, an end goes on its adapter's node.
struct NumaChoice {
  bool is_given() const { return node || any; }
  // As it would be typed; empty if it is not given.
  std::string text() const { return node ? std::to_string(*node) : any ? "any" : ""; }

  std::optional<int> node;
  bool any = false;  // No node is preferred.
};

// Where the other end is.
struct PeerPlan {
  bool uses_ssh() const { return !ssh_destination.empty(); }

  std::string host;              // Empty for a peer that we start ourselves.
  std::optional<uint16_t> port;  // Else kDefaultPort, or any free one for a peer that we start.
  std::string token;             // Empty if there is none.
  CpuList cpus;                  // For a peer that we start; empty leaves the choice to it.
  PeerKind kind = PeerKind::kRackgauge;
  std::string ssh_destination;  // "root@node7", if an SshServer is to start the server there.
  NumaChoice numa;              // For a peer that we start.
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

// What the rates of a plan count. In a bidirectional run, each direction offers that much.
enum class RateUnit {
  kOpsPerThread,  // Operations per second and thread.
  kTotalOps,      // Operations per second, of all threads together.
  kTotalBytes,    // Bytes per second, of all threads together.
  kShareOfPeak,   // 1 is what an unpaced step carries, which runs first.
};

// Everything that was asked for. complete() in complete_plan.h chooses what is left open, and then it does not change.
struct Plan {
  Workload workload;
  PeerPlan peer;
  std::string device;
  CpuList cpus;     // Empty leaves the choice to us.
  NumaChoice numa;  // Of this end.
  std::vector<uint64_t> sizes;
  std::optional<Mode> mode;
  bool timed = true;
  bool explains = false;                   // With counters, and the causes of the tail.
  bool keeps_interval_histograms = false;  // For an interval log.
  bool keeps_every_time = false;           // Of a run that `iters` ends: see StepResult::every_response.

  Procedure procedure = Procedure::kSingle;
  std::vector<double> rates;
  RateUnit rate_unit = RateUnit::kOpsPerThread;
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
  bool rates_follow_peak() const { return rate_unit == RateUnit::kShareOfPeak; }
  // Unless it searches.
  size_t steps_per_size() const { return std::max<size_t>(rates.size(), 1) + (rates_follow_peak() ? 1 : 0); }
  // `rates` as operations per second and thread, for messages of that size. `peak` is in the same unit.
  std::vector<double> rates_per_thread(uint64_t size, double peak = 0) const;
  // The first of those; none for an unpaced run.
  std::optional<double> single_rate(uint64_t size, double peak = 0) const {
    return rates.empty() ? std::nullopt : std::optional(rates_per_thread(size, peak).front());
  }
  // Of this end's own adapter.
  LinkSpec link_spec(const SystemFiles& files = {}) const;
  StepSchedule schedule_for(const StepRequest& request) const;
  StepParams params_for(const StepRequest& request) const;
};

}  // namespace rackgauge
