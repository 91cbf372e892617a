// What a file holds, whatever its container. Views point into the file, which must outlive them.
#pragma once

#include <deque>

#include "base/input_file.h"
#include "rgp/problems.h"
#include "rgp/sqtt/header.h"

namespace rackgauge::rgp {

enum class Container { kNone, kChunked, kRdf, kBareStream };

struct Chunk {
  std::string_view name;
  uint64_t offset = 0;
  uint64_t size = 0;  // As declared. In an RDF container, of the data as it is stored.
  Bytes header;
  Bytes bytes;   // What is there of it, the header included. In an RDF container, the data, decompressed.
  Bytes tokens;  // Of sqtt-data: as many as it holds, if its own count of them is wrong.
  uint32_t version = 0;
  bool compressed = false;
};

struct ClockField {
  uint64_t hz = 0;
  uint64_t peak_hz = 0;
  uint64_t offset = 0;
};

struct Device {
  std::string_view name;
  std::string generation;  // "gfx11.0"; empty if unknown.
  uint32_t pci_id = 0;
  uint32_t revision = 0;
  uint32_t shader_engines = 0;
  uint32_t compute_units_per_engine = 0;
  uint32_t simds_per_compute_unit = 0;
  uint32_t waves_per_simd = 0;
  uint64_t memory_bytes = 0;
  ClockField shader_clock;
  ClockField memory_clock;
  ClockField timestamp_clock;
  bool compressed = false;  // The fields then have no place of their own in the file.
};

struct CpuInfo {
  std::string_view cpu;
  uint64_t ticks_per_s = 0;
};

struct Stream {
  unsigned shader_engine = 0;
  std::optional<Generation> generation;  // None if it cannot be decoded.
  uint64_t offset = 0;
  Bytes tokens;
  unsigned traced_unit = 0;  // The CU whose instructions were traced, for gfx9. A header in the stream overrides it.
};

struct QueueEvent {
  enum Type : uint32_t { kSubmit, kSignal, kWait, kPresent };
  uint32_t type = kSubmit;
  uint64_t queue = 0;
  uint64_t frame = 0;
  uint64_t cpu_ticks = 0;
  uint64_t gpu_begin = 0;
  uint64_t gpu_end = 0;
};

struct Queue {
  uint64_t id = 0;
  uint8_t type = 0;
};

struct Calibration {
  uint64_t cpu_ticks = 0;
  uint64_t gpu_ticks = 0;
};

using Hash = std::array<uint64_t, 2>;

struct CodeObject {
  uint64_t offset = 0;
  Bytes elf;
  std::optional<Hash> hash;  // Only an RDF container states it.
  uint64_t rocm_id = 0;      // By which ROCm's markers name it; 0 if unknown.
};

struct LoaderEvent {
  uint64_t address = 0;
  Hash hash{};
};

struct Pipeline {
  uint64_t api_hash = 0;
  Hash hash{};
  std::string_view name;
};

// A streaming performance counter. Its samples stay in the file.
struct SpmCounter {
  std::string name;
  std::string_view unit;
  Bytes timestamps;
  Bytes values;
  unsigned value_size = 0;  // 2 or 4 for counts, 8 for derived values.
  Bytes validity;           // If not empty, 32 bits for each sample, which are zero if there is none.

  size_t size() const { return values.size() / value_size; }
  uint64_t gpu_ticks(size_t sample) const { return u64(timestamps, sample * sizeof(uint64_t)); }
  std::optional<double> value(size_t sample) const;
};

// Replaces `removed` bytes of the file with `inserted`.
struct Edit {
  uint64_t offset = 0;
  uint64_t removed = 0;
  std::string inserted;
  std::string_view rule;
  std::string description;
};

struct Contents {
  Bytes file;
  const InputFile* source = nullptr;  // If `file` is mapped, and so may shrink.
  Container container = Container::kNone;
  std::string version;
  std::deque<Chunk> chunks;
  std::optional<Device> device;
  std::optional<CpuInfo> host;
  std::string_view api;
  std::deque<Stream> streams;
  std::vector<Queue> queues;
  std::vector<QueueEvent> queue_events;
  std::vector<Calibration> calibrations;
  std::vector<CodeObject> code_objects;
  std::vector<LoaderEvent> loads;
  std::vector<Pipeline> pipelines;
  std::vector<std::pair<Hash, Hash>> code_of_pipelines;  // Where a pipeline's hash is not its code object's.
  std::vector<SpmCounter> counters;

  Problems problems;
  std::vector<Edit> repairs;  // The edits that repair the container, except those of its offsets.
  std::deque<std::string> decompressed;
};

Container detect_container(Bytes file);

// Never fails: damage becomes problems. The streams are not yet decoded.
// `path` can settle which shader engine a bare stream is from.
Contents read_contents(Bytes file, std::string_view path = {});
Contents read_contents(const InputFile& file, std::string_view path = {});

}  // namespace rackgauge::rgp
