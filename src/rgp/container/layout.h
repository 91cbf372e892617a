// The chunked container. Offsets within a chunk count from the start of its header.
#pragma once

#include "rgp/contents.h"

namespace rackgauge::rgp::layout {

inline constexpr Bytes kMagic = "B00P";
inline constexpr size_t kFileHeaderSize = 56;
inline constexpr size_t kFirstChunkAt = 16;

inline constexpr size_t kChunkHeaderSize = 16;
inline constexpr size_t kIndexAt = 1;
inline constexpr size_t kMinorAt = 4;
inline constexpr size_t kMajorAt = 6;
inline constexpr size_t kSizeAt = 8;

enum Type : uint8_t {
  kAsicInfo = 0,
  kSqttDescription = 1,
  kSqttData = 2,
  kApiInfo = 3,
  kQueueEvents = 5,
  kCalibration = 6,
  kCpuInfo = 7,
  kSpm = 8,
  kCodeObjects = 9,
  kLoaderEvents = 10,
  kPsoCorrelation = 11,
  kFabricSpm = 13,
  kDerivedSpm = 128,
};

struct ChunkKind {
  uint8_t type;
  std::string_view name;
  size_t least_size;
};

inline constexpr auto kChunkKinds = std::to_array<ChunkKind>({
    {kAsicInfo, "asic-info", 720},
    {kSqttDescription, "sqtt-description", 32},
    {kSqttData, "sqtt-data", 24},
    {kApiInfo, "api-info", 24},
    {4, "reserved", 16},
    {kQueueEvents, "queue-events", 32},
    {kCalibration, "clock-calibration", 40},
    {kCpuInfo, "cpu-info", 112},
    {kSpm, "spm", 32},
    {kCodeObjects, "code-objects", 32},
    {kLoaderEvents, "loader-events", 32},
    {kPsoCorrelation, "pso-correlation", 32},
    {12, "reserved", 16},
    {kFabricSpm, "fabric-spm", 40},
    {14, "instrumentation-table", 16},
    {kDerivedSpm, "derived-spm", 44},
});

inline constexpr ChunkKind kUnknownKind{0xff, "unknown", kChunkHeaderSize};

inline const ChunkKind& chunk_kind(uint8_t type) {
  const auto* found = std::ranges::find(kChunkKinds, type, &ChunkKind::type);
  return found == kChunkKinds.end() ? kUnknownKind : *found;
}

inline uint8_t type_of(const Chunk& chunk) { return u8(chunk.header, 0); }

// ASIC info.
inline constexpr size_t kShaderClockAt = 24;
inline constexpr size_t kMemoryClockAt = 32;
inline constexpr size_t kShaderEnginesAt = 56;
inline constexpr size_t kIpLevelAt = 96;
inline constexpr size_t kGpuNameAt = 152;
inline constexpr size_t kTimestampClockAt = 424;
inline constexpr size_t kPeakShaderClockAt = 432;
inline constexpr size_t kPeakMemoryClockAt = 440;

// SQTT description and data.
inline constexpr size_t kShaderEngineAt = 16;
inline constexpr size_t kTraceVersionAt = 20;
inline constexpr size_t kTracedUnitAt = 28;
inline constexpr size_t kStreamSizeAt = 20;
inline constexpr size_t kStreamAt = 24;

struct TraceVersion {
  uint32_t number;
  Generation generation;
  uint32_t ip_level;  // The first that has it.
};

inline constexpr auto kTraceVersions = std::to_array<TraceVersion>({{6, Generation::kGfx9, 5},
                                                                    {7, Generation::kGfx10, 7},
                                                                    {11, Generation::kGfx11, 12},
                                                                    {12, Generation::kGfx12, 16}});

// Code objects, loader events and PSO correlation. For code objects, the "record size" is that of the chunk.
inline constexpr size_t kRecordSizeAt = 24;
inline constexpr size_t kRecordCountAt = 28;
inline constexpr size_t kRecordsAt = 32;
inline constexpr size_t kLoadSize = 40;
inline constexpr size_t kPipelineSize = 88;

// Some chunks state a file offset: that of their stream, or their own.
inline constexpr size_t kFileOffsetAt = 16;

inline std::optional<uint64_t> right_file_offset(uint8_t type, uint64_t chunk_offset) {
  if (type == kSqttData) return chunk_offset + kStreamAt;
  if (type == kCodeObjects || type == kLoaderEvents || type == kPsoCorrelation) return chunk_offset;
  return std::nullopt;
}

}  // namespace rackgauge::rgp::layout
