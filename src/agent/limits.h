// docs/limits.md states each of these.
#pragma once

#include "base/time.h"
#include "base/units.h"

namespace rackgauge::agent::limits {

inline constexpr Nanos kShortestPeriod = kMillisecond;
inline constexpr Nanos kLongestPeriod = kDay;
inline constexpr uint64_t kLargestHistory = kGiB;
inline constexpr size_t kHistoryReaders = 4;

// For each listening socket. The oldest makes room for a new one.
inline constexpr size_t kConnections = 128;
inline constexpr size_t kUnsentBytes = 64 * kMiB;
inline constexpr size_t kRequestBytes = 256 * kKiB;
inline constexpr Nanos kPatience = 10 * kSecond;

inline constexpr size_t kTraceConfigBytes = 16 * kKiB;
inline constexpr size_t kProcessesOfAUser = 2048;
inline constexpr size_t kProcesses = 16'384;
inline constexpr size_t kAncestors = 64;
inline constexpr Nanos kSilenceOfAProcess = kMinute;

inline constexpr uint64_t kConfigFileBytes = kMiB;

}  // namespace rackgauge::agent::limits
