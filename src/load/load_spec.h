#pragma once

#include "load/schedule.h"
#include "load/waiting.h"
#include "stats/datagram_counts.h"

namespace rackgauge {

inline constexpr uint64_t kAnyNumberOfOps = std::numeric_limits<uint64_t>::max();

// What each worker offers in one window. The window closes at whichever of `duration` and `ops` comes first.
struct LoadSpec {
  std::optional<Pacing> pacing;  // Without it, an operation is due whenever there is room for one.
  uint32_t depth = 1;
  Nanos duration = kNever;
  uint64_t ops = kAnyNumberOfOps;
  bool timed = true;  // Else operations are only counted.
  WaitMode wait = WaitMode::kSpin;
  Nanos timeout = 5 * kSecond;  // For a link on which nothing moves.
  RACKGAUGE_FIELDS(pacing, not_stored(depth), keyed("duration_ns", duration), ops, timed, not_stored(wait),
                   not_stored(timeout))
};

// A step's window, and the unmeasured load on either side of it.
struct StepSchedule {
  LoadSpec load;
  Nanos warmup = 0;
  Nanos cooldown = 0;
  Nanos earliest_start = 0;  // From now, so that two ends can open their windows together.
  uint64_t turns = 1;        // How many such windows make up the step.
  uint64_t traced_ops = 0;   // The least that each worker's OpTrace has room for.
  RACKGAUGE_FIELDS(flattened(load), turns, not_stored(traced_ops), keyed("warmup_ns", warmup),
                   keyed("cooldown_ns", cooldown), keyed("earliest_start_ns", earliest_start))
};

// How one worker's window went. Times count from the start of the window.
struct WindowOutcome {
  enum class End { kTimeUp, kCountReached, kStopped, kTimedOut, kLinkFailed };

  uint64_t lost() const { return datagrams ? datagrams->lost : 0; }

  End end = End::kTimeUp;
  uint64_t ops = 0;       // Posted and completed.
  uint64_t unsent = 0;    // Due, but not posted when the window closed.
  Nanos offered_for = 0;  // How long the schedule meant these operations to take.
  Nanos last_completion = 0;
  Nanos behind = 0;                         // Time in which an operation was overdue.
  Nanos blocked = 0;                        // The part of it in which the link took no more and gave nothing back.
  std::optional<DatagramCounts> datagrams;  // None on a reliable link.
  RACKGAUGE_FIELDS(end, ops, unsent, offered_for, last_completion, behind, blocked, if_set(datagrams))
};

inline constexpr auto kWindowEnds =
    std::to_array<Named<WindowOutcome::End>>({{"time-up", WindowOutcome::End::kTimeUp},
                                              {"count-reached", WindowOutcome::End::kCountReached},
                                              {"stopped", WindowOutcome::End::kStopped},
                                              {"timed-out", WindowOutcome::End::kTimedOut},
                                              {"link-failed", WindowOutcome::End::kLinkFailed}});
constexpr const auto& names_of(WindowOutcome::End) { return kWindowEnds; }

}  // namespace rackgauge
