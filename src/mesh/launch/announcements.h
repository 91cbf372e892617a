// What a rank tells the `--hosts` that started it, by marked lines on standard error. A launcher's own exit status is
// not enough: it may be another rank's, several merged, or the launcher's own.
#pragma once

#include <string_view>

#include "base/time.h"

namespace rackgauge::mesh {

// The rank's number follows, and then "alive" or its exit status.
inline constexpr std::string_view kAnnouncementMark = "\x1erackgauge-rank ";
inline constexpr Nanos kHeartbeatPeriod = 10 * kSecond;

// Rank 0 says that it is alive.
void announce_life();
// It then does so every kHeartbeatPeriod, from a thread of its own.
void start_heartbeat();

// Call it just before the process ends or aborts. It waits a moment for the launcher to take what has been printed.
void announce_end(int status);

// For a rank that fails before it has joined the job, and so returns from main(): announces that, and has Hydra end the
// other ranks, which it would leave waiting.
void announce_early_failures();

}  // namespace rackgauge::mesh
