// Where the time of a step's slowest operations went. bench/explain/tail.h has the algorithm.
#pragma once

#include <array>

#include "base/json/fields.h"
#include "base/names.h"
#include "base/time.h"
#include "result/bench/culprit.h"

namespace rackgauge {

enum class Cause : size_t { kClient, kServer, kLink, kLoad };

inline constexpr auto kCauses = std::to_array<Named<Cause>>(
    {{"client", Cause::kClient}, {"server", Cause::kServer}, {"link", Cause::kLink}, {"load", Cause::kLoad}});
constexpr const auto& names_of(Cause) { return kCauses; }
constexpr Cause cause_of(RunEnd end) { return end == RunEnd::kClient ? Cause::kClient : Cause::kServer; }

// They add up to 1. The server's is none if it could not be observed; what it took is then in the link's.
struct TailShares {
  std::optional<double> observed(Cause cause) const {
    return std::array{client, server, link, load}[static_cast<size_t>(cause)];
  }
  double operator[](Cause cause) const { return observed(cause).value_or(0); }
  // The cause with the largest share, `except` one.
  Cause largest(std::optional<Cause> except = {}) const;

  std::optional<double> client;
  std::optional<double> server;
  std::optional<double> link;
  std::optional<double> load;
  RACKGAUGE_FIELDS(client, server, link, load)
};

// The link's share in three parts, which add up to it. Each is of both directions together.
struct LinkParts {
  double sender_stack = 0;       // From the call that sends until the driver has the last byte.
  double wire = 0;               // From one host's driver to the other's, with any resending.
  double receiver_wait = 0;      // From the driver until the worker has read it.
  uint64_t timestamped_ops = 0;  // Those of the tail that it rests on.
  RACKGAUGE_FIELDS(sender_stack, wire, receiver_wait, timestamped_ops)
};

// A worker was off its CPU, or on it while the kernel or a hypervisor ran; or the link delivered nothing.
enum class StallKind { kDescheduled, kInterrupted, kSilent };

inline constexpr auto kStallKinds = std::to_array<Named<StallKind>>({{"descheduled", StallKind::kDescheduled},
                                                                     {"interrupted", StallKind::kInterrupted},
                                                                     {"silent", StallKind::kSilent}});
constexpr const auto& names_of(StallKind) { return kStallKinds; }

struct TailStall {
  Cause cause = Cause::kLink;
  std::optional<StallKind> kind;
  std::optional<unsigned> worker;
  Nanos start = 0;
  Nanos length = 0;
  std::string culprit;  // Who had most of it, from culprit_name(). Empty if that is not known.
  RACKGAUGE_FIELDS(cause, kind, worker, in_seconds(start), keyed("length_ns", length), or_null(culprit))
};

struct SlowOp {
  unsigned worker = 0;
  Nanos due = 0;
  Nanos response = 0;
  Nanos lag = 0;
  Cause cause = Cause::kLink;
  RACKGAUGE_FIELDS(worker, in_seconds(due), keyed("response_ns", response), keyed("lag_ns", lag), cause)
};

// Times count from the start of the window.
struct Tail {
  Nanos threshold = 0;  // The p99 of the response time.
  TailShares shares;
  std::string verdict;  // From describe_tail().
  size_t sampled_ops = 0;
  Nanos gap_floor = 0;            // Gaps up to this long were too many to keep.
  std::vector<TailStall> stalls;  // The longest of each cause, longest first.
  std::vector<SlowOp> slowest;
  std::optional<LinkParts> link_parts;
  Dictionary<std::string> reasons;  // For each share that is null, for `link_parts`, and for an end that names nobody.
  std::vector<Culprit> culprits;    // Largest first.
  uint64_t lost_switch_records = 0;
  RACKGAUGE_FIELDS(keyed("threshold_ns", threshold), shares, verdict, culprits, sampled_ops,
                   keyed("gap_floor_ns", gap_floor), stalls, slowest, link_parts, if_set(lost_switch_records), reasons)
};

// "71% of the tail is because `backup` (pid 4121) ran on the server's CPU 3; stop that process...". Without a
// culprit: "83% of the tail is because the server's worker was descheduled (longest 41 ms, at 1.2 s)".
std::string describe_tail(const Tail& tail);

}  // namespace rackgauge
