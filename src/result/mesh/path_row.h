// One measurement of a scan.
#pragma once

#include "base/units.h"
#include "result/bench/step.h"

namespace rackgauge::mesh {

using Rank = uint16_t;

// A figure that was not measured. The JSON has null for it.
inline constexpr float kUnmeasured = std::numeric_limits<float>::quiet_NaN();
// The time that stands for a percentile which is a lost datagram. It ranks above any that is measured, on every path.
inline constexpr float kLostTime = 3600e9F;

// A percentile of a path's times, as people read it.
inline std::string percentile_text(double ns) { return ns >= kLostTime ? "lost" : format_time(ns); }

enum class PathStatus : uint8_t { kOk, kUnreachable, kTimeout, kFailed };

inline constexpr auto kPathStatuses = std::to_array<Named<PathStatus>>({{"ok", PathStatus::kOk},
                                                                        {"unreachable", PathStatus::kUnreachable},
                                                                        {"timeout", PathStatus::kTimeout},
                                                                        {"failed", PathStatus::kFailed}});
constexpr const auto& names_of(PathStatus) { return kPathStatuses; }

// The way in which a measurement falls short, in rising order of gravity.
enum class Symptom : uint8_t { kNone, kLoss, kTail, kLatency, kBandwidth, kMissedLimit, kNoResult };

inline constexpr auto kSymptoms = std::to_array<Named<Symptom>>({{"none", Symptom::kNone},
                                                                 {"loss", Symptom::kLoss},
                                                                 {"p99", Symptom::kTail},
                                                                 {"p50", Symptom::kLatency},
                                                                 {"bandwidth", Symptom::kBandwidth},
                                                                 {"limit", Symptom::kMissedLimit},
                                                                 {"no-result", Symptom::kNoResult}});
constexpr const auto& names_of(Symptom) { return kSymptoms; }

struct Performance {
  double bytes_per_s = kUnmeasured;
  double p50_ns = kUnmeasured;
  double p99_ns = kUnmeasured;
  RACKGAUGE_FIELDS(bytes_per_s, p50_ns, p99_ns)
};

// One step on one path, as the JSON, the journal and the views have it. A job keeps millions of measurements, and does
// so in the smaller mesh::PathResult, from which these rows are made one at a time.
struct PathRow {
  struct Endpoint {
    double cpu_wait_share = kUnmeasured;
    double retransmits = kUnmeasured;
    double drops = kUnmeasured;
    double congestion = kUnmeasured;
    std::optional<Culprit> culprit;  // Of most of its wait for a CPU.
    RACKGAUGE_FIELDS(cpu_wait_share, retransmits, drops, congestion, if_set(culprit))
  };
  struct TailShares {
    double client = 0;
    double server = 0;
    double link = 0;
    double load = 0;
    std::vector<Culprit> culprits;  // The first few.
    RACKGAUGE_FIELDS(client, server, link, load, culprits)
  };

  bool ok() const { return status == PathStatus::kOk; }

  Rank from = 0;
  Rank to = 0;
  std::string device;
  PathStatus status = PathStatus::kOk;
  Performance figures;
  double resent_share = kUnmeasured;
  bool outage = false;
  std::optional<Symptom> symptom;  // By the verdict's rule. None where a file does not say.
  uint64_t path_mtu_bytes = 0;     // Set only if larger packets were seen to vanish.
  bool retest = false;
  uint64_t round = 0;  // From 1; 0 for the trials of threads.
  unsigned step = 0;   // From 1.
  bool peak = false;
  uint64_t size_bytes = 0;
  double target_ops_per_s = kUnmeasured;
  std::string reason;
  std::vector<Flag> flags;
  std::optional<TailShares> tail;
  Endpoint sender;
  Endpoint receiver;
  RACKGAUGE_FIELDS(from, to, or_null(device), status, flattened(figures), resent_share, outage, if_set(symptom),
                   if_set(path_mtu_bytes), retest, round, step, peak, or_null(size_bytes), target_ops_per_s,
                   or_null(reason), flags, tail, sender, receiver)
};

}  // namespace rackgauge::mesh
