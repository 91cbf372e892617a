// The chunks that PAL's trace sources write, laid out as their structures are with natural alignment.
#include <fmt/core.h>

#include "base/names.h"
#include "rgp/container/readers.h"

namespace rackgauge::rgp {
namespace {

constexpr auto kApis = std::to_array<Named<uint32_t>>({{"generic", 0},
                                                       {"Direct3D 9", 1},
                                                       {"Direct3D 11", 2},
                                                       {"Direct3D 12", 3},
                                                       {"Vulkan", 4},
                                                       {"OpenGL", 5},
                                                       {"OpenCL", 6},
                                                       {"HIP", 8}});

// Each returns false if the chunk contradicts itself.

bool read_device(const Chunk& chunk, Contents& contents) {
  constexpr size_t kNameAt = 160;
  const Bytes data = chunk.bytes;
  if (data.size() < kNameAt) return false;
  if (contents.device) return true;
  const auto field = [&](size_t at, uint64_t peak_hz) {
    return ClockField{u64(data, at), peak_hz, chunk.offset + (chunk.compressed ? 0 : at)};
  };
  Device& device = contents.device.emplace(device_from(slice(data, 48)));
  device.name = text_at(data, kNameAt, 256);
  if (u16(data, 104) != 0) device.generation = fmt::format("gfx{}.{}", u16(data, 104), u16(data, 106));
  device.memory_bytes = u64(data, 136);
  device.shader_clock = field(8, u64(data, 32));
  device.memory_clock = field(16, u64(data, 40));
  device.timestamp_clock = field(24, 0);
  device.compressed = chunk.compressed;
  return true;
}

bool read_api(const Chunk& chunk, Contents& contents) {
  contents.api = name_of(kApis, u32(chunk.bytes, 0));
  return holds(chunk.bytes, 0, 4);
}

bool read_stream(const Chunk& chunk, Contents& contents) {
  if (!holds(chunk.header, 0, 12)) return false;
  add_stream(contents, {.shader_engine = u32(chunk.header, 4), .offset = chunk.offset, .tokens = chunk.bytes},
             u32(chunk.header, 8));
  return true;
}

bool read_code_object(const Chunk& chunk, Contents& contents) {
  if (!holds(chunk.header, 8, sizeof(Hash))) return false;
  add_record(contents, chunk, contents.code_objects, {chunk.offset, chunk.bytes, hash_at(chunk.header, 8)});
  return true;
}

template <typename Record, typename Parser>
bool read_array(const Chunk& chunk, Contents& contents, std::vector<Record>& table, size_t size, Parser parse) {
  add_records(contents, chunk, table, chunk.bytes, size, parse);
  return chunk.bytes.size() % size == 0;
}

bool read_calibrations(const Chunk& chunk, Contents& contents) {
  return read_array(chunk, contents, contents.calibrations, 24, [](Bytes row) {
    return Calibration{u64(row, 8), u64(row, 16)};
  });
}

bool read_loads(const Chunk& chunk, Contents& contents) {
  return read_array(chunk, contents, contents.loads, 40, [](Bytes row) {
    return u32(row, 4) == 0 ? std::optional(LoaderEvent{u64(row, 8), hash_at(row, 16)}) : std::nullopt;
  });
}

bool read_pipelines(const Chunk& chunk, Contents& contents) {
  return read_array(chunk, contents, contents.pipelines, 96, [](Bytes row) {
    return Pipeline{u64(row, 8), hash_at(row, 16), text_at(row, 32, 64)};
  });
}

bool read_code_of_pipelines(const Chunk& chunk, Contents& contents) {
  return read_array(chunk, contents, contents.code_of_pipelines, 40,
                    [](Bytes row) { return std::pair(hash_at(row, 0), hash_at(row, 16)); });
}

bool read_queues(const Chunk& chunk, Contents& contents) {
  return read_array(chunk, contents, contents.queues, 32, [](Bytes row) { return Queue{u64(row, 8), u8(row, 24)}; });
}

bool read_queue_events(const Chunk& chunk, Contents& contents) {
  return read_array(chunk, contents, contents.queue_events, 72, [](Bytes row) {
    return QueueEvent{u32(row, 16), u64(row, 8), u64(row, 24), u64(row, 48), u64(row, 56), u64(row, 64)};
  });
}

bool read_counter(const Chunk& chunk, Bytes timestamps, Contents& contents) {
  const uint32_t value_size = u32(chunk.header, 16);
  const size_t samples = timestamps.size() / sizeof(uint64_t);
  if ((value_size != 2 && value_size != 4) || chunk.bytes.size() < samples * value_size) return false;
  add_record(contents, chunk, contents.counters,
             {counter_name(u32(chunk.header, 4), u32(chunk.header, 8), u32(chunk.header, 12)), "events", timestamps,
              chunk.bytes.substr(0, samples * value_size), value_size});
  return true;
}

struct BodyReader {
  std::string_view name;
  uint32_t oldest_version;
  uint32_t newest_version;
  bool (*read)(const Chunk& chunk, Contents& contents);
};

constexpr auto kBodyReaders = std::to_array<BodyReader>({
    {"AsicInfo", 3, 3, read_device},
    {"ApiInfo", 2, 2, read_api},
    {"SqttData", 4, 5, read_stream},
    {"ClockCalibration", 2, 2, read_calibrations},
    {"CodeObject", 2, 2, read_code_object},
    {"COLoadEvent", 3, 3, read_loads},
    {"PsoCorrelation", 3, 3, read_pipelines},
    {"COCorrelation", 4, 4, read_code_of_pipelines},
    {"QueueInfo", 1, 1, read_queues},
    {"QueueEvent", 1, 1, read_queue_events},
});

}  // namespace

void read_rdf_bodies(Contents& contents) {
  const auto session = std::ranges::find(contents.chunks, "SpmSession", &Chunk::name);
  Bytes sample_times = session == contents.chunks.end() ? Bytes() : session->bytes;
  for (const Chunk& chunk : contents.chunks) {
    if (chunk.bytes.empty() && chunk.size != 0) continue;
    bool sound = true;
    if (chunk.name == "SpmSession") sample_times = chunk.bytes;
    if (chunk.name == "SpmCounterData" && session == contents.chunks.end()) {
      contents.problems.add(rules::kMissingChunk, chunk.offset, "SpmCounterData has no SpmSession to give its times");
      continue;
    }
    if (chunk.name == "SpmCounterData") sound = read_counter(chunk, sample_times, contents);
    const auto* reader = std::ranges::find(kBodyReaders, chunk.name, &BodyReader::name);
    if (reader != kBodyReaders.end()) {
      if (chunk.version < reader->oldest_version || chunk.version > reader->newest_version) {
        contents.problems.add(
            rules::kVersion, chunk.offset,
            fmt::format("{} has version {}, and is read as if {}", chunk.name, chunk.version, reader->newest_version));
      }
      sound = reader->read(chunk, contents);
    }
    if (!sound) {
      contents.problems.add(rules::kChunkBody, chunk.offset,
                            fmt::format("{} cannot have a header of {} bytes and {} of data", chunk.name,
                                        chunk.header.size(), chunk.bytes.size()));
    }
  }
}

}  // namespace rackgauge::rgp
