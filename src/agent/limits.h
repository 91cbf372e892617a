// docs/reference/limits.md states each of these.
#pragma once

#include "base/units.h"

namespace rackgauge::agent::limits {

inline constexpr Nanos kShortestPeriod = kMillisecond;
inline constexpr Nanos kLongestPeriod = kDay;
inline constexpr uint64_t kLargestHistory = kGiB;
inline constexpr size_t kHistoryReaders = 4;

// These apply to each listening socket. At a limit, the oldest connection is closed.
inline constexpr size_t kConnections = 128;
inline constexpr size_t kUnsentBytes = 64 * kMiB;
inline constexpr size_t kRequestBytes = 256 * kKiB;
inline constexpr Nanos kTimeout = 10 * kSecond;

// The first two are those that OTLP's specification recommends.
inline constexpr size_t kOtlpRequestBytes = 64 * kMiB;
inline constexpr size_t kOtlpReplyBytes = 4 * kMiB;
inline constexpr size_t kOtlpRedirects = 5;
inline constexpr size_t kQuotedBytes = 500;  // Of a collector's text in the log.
inline constexpr size_t kPemBytes = 16 * kMiB;

inline constexpr size_t kTraceConfigBytes = 16 * kKiB;
inline constexpr size_t kProcessesPerUser = 2048;
inline constexpr size_t kProcesses = 16'384;
inline constexpr size_t kAncestors = 64;
inline constexpr Nanos kProcessTimeout = kMinute;

}  // namespace rackgauge::agent::limits
