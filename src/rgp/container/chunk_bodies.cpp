// What the chunks of a chunked file hold.

#include <map>

#include "rgp/container/layout.h"
#include "rgp/container/readers.h"

namespace rackgauge::rgp {
namespace {

using namespace layout;

constexpr auto kIpLevels = std::to_array<Named<uint32_t>>({{"gfx6", 1},
                                                           {"gfx7", 2},
                                                           {"gfx8", 3},
                                                           {"gfx8.1", 4},
                                                           {"gfx9", 5},
                                                           {"gfx10.1", 7},
                                                           {"gfx10.3", 9},
                                                           {"gfx11.0", 12},
                                                           {"gfx11.5", 13},
                                                           {"gfx12", 16}});
constexpr auto kApis =
    std::to_array<Named<uint32_t>>({{"Direct3D 12", 0}, {"Vulkan", 1}, {"generic", 2}, {"OpenCL", 3}, {"HIP", 5}});
constexpr size_t kQueueSize = 24;
constexpr size_t kQueueEventSize = 56;

Device read_device(const Chunk& chunk) {
  const Bytes body = chunk.bytes;
  Device device = device_from(slice(body, 40));
  device.name = text_at(body, kGpuNameAt, 256);
  const auto* level = std::ranges::find(kIpLevels, u32(body, kIpLevelAt), &Named<uint32_t>::value);
  if (level != kIpLevels.end()) device.generation = level->name;
  device.memory_bytes = u64(body, 128);
  device.shader_clock = {u64(body, kShaderClockAt), u64(body, kPeakShaderClockAt), chunk.offset + kShaderClockAt};
  device.memory_clock = {u64(body, kMemoryClockAt), u64(body, kPeakMemoryClockAt), chunk.offset + kMemoryClockAt};
  device.timestamp_clock = {u64(body, kTimestampClockAt), 0, chunk.offset + kTimestampClockAt};
  return device;
}

bool read_queue_events(const Chunk& chunk, Contents& contents) {
  const uint64_t queue_bytes = u32(chunk.bytes, 20);
  const uint64_t queues = u32(chunk.bytes, 16);
  const uint64_t events = u32(chunk.bytes, 24);
  add_records(contents, chunk, contents.queues,
              slice(chunk.bytes, kRecordsAt, std::min(queue_bytes, queues * kQueueSize)), kQueueSize, [&](Bytes row) {
                return Queue{contents.queues.size(), u8(row, 16)};
              });
  add_records(contents, chunk, contents.queue_events,
              slice(chunk.bytes, kRecordsAt + queue_bytes, events * kQueueEventSize), kQueueEventSize, [](Bytes row) {
                return QueueEvent{u32(row, 0), u32(row, 16), u64(row, 8), u64(row, 32), u64(row, 40), u64(row, 48)};
              });
  return queues * kQueueSize <= queue_bytes && holds(chunk.bytes, kRecordsAt + queue_bytes, events * kQueueEventSize);
}

template <typename Record, typename Parser>
bool read_table(const Chunk& chunk, Contents& contents, std::vector<Record>& table, size_t least_size, Parser parse) {
  const uint64_t size = u32(chunk.bytes, kRecordSizeAt);
  const uint64_t count = u32(chunk.bytes, kRecordCountAt);
  if (size < least_size) return count == 0;
  add_records(contents, chunk, table, slice(chunk.bytes, kRecordsAt, size * count), size, parse);
  return holds(chunk.bytes, kRecordsAt, size * count);
}

// Returns false if the chunk contradicts itself.
bool read_body(const Chunk& chunk, Contents& contents) {
  const Bytes body = chunk.bytes;
  switch (type_of(chunk)) {
    case kAsicInfo:
      if (!contents.device) contents.device = read_device(chunk);
      return true;
    case kApiInfo:
      contents.api = name_of(kApis, u32(body, 16));
      return true;
    case kCpuInfo:
      contents.host = {trim(text_at(body, 32, 48)), u64(body, 88)};
      return true;
    case kCalibration:
      add_record(contents, chunk, contents.calibrations, {u64(body, 16), u64(body, 24)});
      return true;
    case kQueueEvents:
      return read_queue_events(chunk, contents);
    case kLoaderEvents:
      return read_table(chunk, contents, contents.loads, kLoadSize, [](Bytes row) {
        return u32(row, 0) == 0 ? std::optional(LoaderEvent{u64(row, 8), hash_at(row, 16)}) : std::nullopt;
      });
    case kPsoCorrelation:
      return read_table(chunk, contents, contents.pipelines, kPipelineSize, [](Bytes row) {
        return Pipeline{u64(row, 0), hash_at(row, 8), text_at(row, 24, 64)};
      });
    case kSpm:
    case kFabricSpm:
      return read_raw_counters(chunk, contents);
    case kDerivedSpm:
      return read_derived_counters(chunk, contents);
    default:
      return true;
  }
}

bool has_its_fields(const Chunk& chunk) { return chunk.bytes.size() >= chunk_kind(type_of(chunk)).least_size; }

// Descriptions and data pair up by their index, in any order.
void read_streams(Contents& contents) {
  std::multimap<uint8_t, const Chunk*> descriptions;
  for (const Chunk& chunk : contents.chunks) {
    if (type_of(chunk) == kSqttDescription && has_its_fields(chunk)) {
      descriptions.emplace(u8(chunk.header, kIndexAt), &chunk);
    }
  }
  for (const Chunk& chunk : contents.chunks) {
    if (type_of(chunk) != kSqttData || !has_its_fields(chunk)) continue;
    const uint8_t index = u8(chunk.header, kIndexAt);
    Stream stream{.shader_engine = index, .offset = chunk.offset + kStreamAt, .tokens = chunk.tokens};
    std::optional<uint32_t> version;
    if (const auto found = descriptions.lower_bound(index); found != descriptions.end() && found->first == index) {
      stream.shader_engine = u32(found->second->bytes, kShaderEngineAt);
      stream.traced_unit = u32(found->second->bytes, kTracedUnitAt);
      version = u32(found->second->bytes, kTraceVersionAt);
      descriptions.erase(found);
    } else {
      contents.problems.add(rules::kUnpairedStream, chunk.offset,
                            fmt::format("sqtt-data {} has no description", index));
      if (contents.device && contents.device->generation == "gfx9") version = kTraceVersions.front().number;
    }
    add_stream(contents, stream, version);
  }
  if (contents.problems.lost_contents()) return;
  for (const auto& [index, chunk] : descriptions) {
    contents.problems.add(rules::kUnpairedStream, chunk->offset, fmt::format("sqtt-description {} has no data", index));
  }
}

}  // namespace

void read_chunk_bodies(Contents& contents) {
  for (const Chunk& chunk : contents.chunks) {
    const bool cut = chunk.bytes.size() < chunk.size;
    if (has_its_fields(chunk) && !read_body(chunk, contents) && !cut) {
      contents.problems.add(rules::kChunkBody, chunk.offset,
                            fmt::format("the counts and sizes in {} do not fit its {} bytes", chunk.name, chunk.size));
    }
  }
  read_streams(contents);
  if (!contents.device) {
    contents.problems.add(rules::kMissingChunk, contents.file.size(), "there is no asic-info, and so no clocks");
  }
}

}  // namespace rackgauge::rgp
