// docs/reference/rgp.md lists these.
#pragma once

#include <cstddef>

#include "base/gpu_clock_limits.h"
#include "base/units.h"

namespace rackgauge::rgp::limits {

inline constexpr uint64_t kMaxChunkedFile = 2 * kGiB - 1;  // Its offsets are signed 32-bit numbers.
inline constexpr uint64_t kMaxDecompressed = 2 * kGiB;     // All the chunks of a file together.
inline constexpr size_t kMaxChunks = 500'000;
inline constexpr size_t kMaxRecords = 250'000;  // Of each kind: code objects, loads, pipelines, queue events, counters.
inline constexpr unsigned kMaxShaderEngines = 256;
inline constexpr size_t kMaxWrittenStreams = 128;  // A chunk's index is a signed byte.
inline constexpr size_t kMaxProblems = 1000;
inline constexpr size_t kMaxName = 4096;
inline constexpr size_t kMaxMarkerText = 1024;

// What `info` holds of one trace; `export` has no such limits.
inline constexpr size_t kMaxEventsPerEngine = 131'072;
inline constexpr size_t kMaxEvents = 524'288;
inline constexpr size_t kMaxListedDispatches = 400'000;

// What `isa` holds.
inline constexpr size_t kMaxKernels = 65'536;
inline constexpr size_t kMaxFunctionBytes = 4 * kMiB;
inline constexpr size_t kMaxDisassembledBytes = 16 * kMiB;
inline constexpr size_t kMaxListedLines =
    kMaxDisassembledBytes / 4;  // A function counts for each kernel that calls it.
// Beyond 1 MiB each: the bytes of a line table for each of code, and of all sections, unpacked, for each of the file.
inline constexpr uint64_t kMaxLineTablePerCode = 4;
inline constexpr uint64_t kMaxUnpackedPerFile = 32;

}  // namespace rackgauge::rgp::limits
