// What one run may ask for. The client checks these before it starts and the server checks them again.
// docs/reference/limits.md states each.
#pragma once

#include "base/units.h"

namespace rackgauge::limits {

inline constexpr unsigned kMaxThreads = 1024;
inline constexpr uint64_t kMaxSize = 64 * kMiB;
inline constexpr uint32_t kMaxDepth = 65536;
inline constexpr uint64_t kMaxBufferBytes = 4 * kGiB;       // Threads x size.
inline constexpr uint64_t kMaxBytesInFlight = 64 * kGiB;    // Threads x size x depth.
inline constexpr uint64_t kMaxRegisteredBytes = 64 * kGiB;  // All that one end gives its adapter.

inline constexpr double kMinRate = 1e-6;
inline constexpr double kMaxRate = 1e10;
inline constexpr double kMaxShareOfPeak = 100;
inline constexpr uint64_t kMaxIters = 1'000'000'000'000'000;
inline constexpr size_t kMaxSteps = 10'000;
inline constexpr Nanos kMinDuration = kMillisecond;
inline constexpr Nanos kMaxDuration = 90 * kDay;
inline constexpr Nanos kMinTimeout = 10 * kMillisecond;
inline constexpr Nanos kMaxTimeout = kHour;

inline constexpr size_t kMaxTokenBytes = 4 * kKiB;
inline constexpr size_t kMaxControlMessage = 128 * kKiB;
inline constexpr size_t kMaxOpeningMessage = 4 * kKiB;  // Before the sender has proved who it is.
inline constexpr size_t kMaxUnprovenConnections = 256;
inline constexpr size_t kMaxMeasurementBytes = 256 * kMiB;  // What a server that offered load sends back.
inline constexpr size_t kMaxClients = 256;

// `link` and `mesh` double the threads up to this many, for as long as that multiplies the bandwidth by this.
inline constexpr unsigned kMostAddedThreads = 64;
inline constexpr double kGainOfMoreThreads = 1.05;

}  // namespace rackgauge::limits
