// Reads an RDF container: first its index, and then what its chunks hold.
#include <zstd.h>

#include <memory>

#include "rgp/container/readers.h"
#include "rgp/progress.h"

namespace rackgauge::rgp {
namespace {

constexpr size_t kHeaderSize = 32;
constexpr size_t kEntrySize = 64;
constexpr uint32_t kKnownVersion = 3;
constexpr uint8_t kZstandard = 1;

class Index {
 public:
  explicit Index(Contents& contents) : contents_(contents), file_(contents.file) {}

  void read_entry(uint64_t at) {
    const Bytes entry = file_.substr(at, kEntrySize);
    const uint8_t compression = u8(entry, 16);
    Chunk chunk{.name = text_at(entry, 0, 16),
                .offset = u64(entry, 40),
                .size = u64(entry, 48),
                .header = slice(file_, u64(entry, 24), u64(entry, 32)),
                .version = u32(entry, 20),
                .compressed = compression != 0};
    const auto complain = [&](const Rule& rule, std::string_view what) {
      contents_.problems.add(rule, at, fmt::format("chunk '{}' {}", chunk.name, what));
    };
    const Bytes stored = slice(file_, chunk.offset, chunk.size);
    const uint64_t declared = u64(entry, 56);
    // Entries that shared their data could make a small file into endless work.
    claimed_ += stored.size();
    if (chunk.header.size() != u64(entry, 32) || stored.size() != chunk.size) {
      complain(rules::kRdfIndex, "lies outside the file");
    } else if (claimed_ > file_.size()) {
      complain(rules::kRdfIndex, "overlaps others");
    } else if (!chunk.compressed) {
      chunk.bytes = stored;
    } else if (compression != kZstandard) {
      complain(rules::kDecompression, fmt::format("has compression {}, which is unknown", compression));
    } else if (declared > limits::kMaxDecompressed - decompressed_) {
      complain(rules::kLimit, fmt::format("declares {} bytes, and at most {} of a file is decompressed", declared,
                                          format_size(limits::kMaxDecompressed)));
    } else {
      std::string& data = contents_.decompressed.emplace_back();
      const std::string_view failure = decompress(stored, declared, data);
      if (!failure.empty()) complain(rules::kDecompression, fmt::format("cannot be decompressed: {}", failure));
      decompressed_ += data.size();
      chunk.bytes = data;
    }
    contents_.chunks.push_back(chunk);
  }

 private:
  // Returns why it failed, or nothing. Memory follows what really comes out, not what is declared.
  std::string_view decompress(Bytes stored, uint64_t declared, std::string& result) {
    ZSTD_DCtx_reset(context_.get(), ZSTD_reset_session_only);
    ZSTD_inBuffer in{stored.data(), stored.size(), 0};
    for (size_t pending = 1; pending != 0 || in.pos < in.size;) {
      stop_if_interrupted();
      ZSTD_outBuffer out{block_.data(), block_.size(), 0};
      pending = ZSTD_decompressStream(context_.get(), &out, &in);
      if (ZSTD_isError(pending) != 0) return ZSTD_getErrorName(pending);
      if (out.pos > declared - result.size()) return "it holds more than it declares";
      result.append(block_.data(), out.pos);
      if (pending != 0 && in.pos == in.size && out.pos < out.size) return "its data ends early";
    }
    return result.size() == declared ? "" : "it holds less than it declares";
  }

  Contents& contents_;
  Bytes file_;
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string block_ = std::string(ZSTD_DStreamOutSize(), '\0');
  uint64_t claimed_ = 0;
  uint64_t decompressed_ = 0;
};

constexpr auto kRdfApis = std::to_array<Named<uint32_t>>({{"generic", 0},
                                                          {"Direct3D 9", 1},
                                                          {"Direct3D 11", 2},
                                                          {"Direct3D 12", 3},
                                                          {"Vulkan", 4},
                                                          {"OpenGL", 5},
                                                          {"OpenCL", 6},
                                                          {"HIP", 8}});

// The chunks that PAL's trace sources write are laid out as their structures are, with natural alignment. Each of these
// readers returns false if its chunk contradicts itself.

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
  contents.api = name_of(kRdfApis, u32(chunk.bytes, 0));
  return holds(chunk.bytes, 0, 4);
}

bool read_stream(const Chunk& chunk, Contents& contents) {
  if (!holds(chunk.header, 0, 12)) return false;
  add_stream(contents,
             {.shader_engine = u32(chunk.header, 4),
              .offset = chunk.offset,
              .tokens = chunk.bytes,
              .traced_unit = u32(chunk.header, 20)},
             u32(chunk.header, 8));
  return true;
}

bool read_code_object(const Chunk& chunk, Contents& contents) {
  if (!holds(chunk.header, 8, sizeof(Hash))) return false;
  add_record(contents, chunk, contents.code_objects, {chunk.offset, chunk.bytes, hash_at(chunk.header, 8)});
  return true;
}

// Reads a chunk that is an array of records of `kSize` bytes into that table of the contents.
template <auto kTable, size_t kSize, auto kParse>
bool read_array(const Chunk& chunk, Contents& contents) {
  add_records(contents, chunk, contents.*kTable, chunk.bytes, kSize, kParse);
  return chunk.bytes.size() % kSize == 0;
}

Calibration calibration_from(Bytes row) { return {u64(row, 8), u64(row, 16)}; }
Pipeline pipeline_from(Bytes row) { return {u64(row, 8), hash_at(row, 16), text_at(row, 32, 64)}; }
std::pair<Hash, Hash> hashes_from(Bytes row) { return {hash_at(row, 0), hash_at(row, 16)}; }
Queue queue_from(Bytes row) { return {u64(row, 8), u8(row, 24)}; }

std::optional<LoaderEvent> load_from(Bytes row) {
  return u32(row, 4) == 0 ? std::optional(LoaderEvent{u64(row, 8), hash_at(row, 16)}) : std::nullopt;
}

QueueEvent queue_event_from(Bytes row) {
  return {u32(row, 16), u64(row, 8), u64(row, 24), u64(row, 48), u64(row, 56), u64(row, 64)};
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
    {"ClockCalibration", 2, 2, read_array<&Contents::calibrations, 24, calibration_from>},
    {"CodeObject", 2, 2, read_code_object},
    {"COLoadEvent", 3, 3, read_array<&Contents::loads, 40, load_from>},
    {"PsoCorrelation", 3, 3, read_array<&Contents::pipelines, 96, pipeline_from>},
    {"COCorrelation", 4, 4, read_array<&Contents::code_of_pipelines, 40, hashes_from>},
    {"QueueInfo", 1, 1, read_array<&Contents::queues, 32, queue_from>},
    {"QueueEvent", 1, 1, read_array<&Contents::queue_events, 72, queue_event_from>},
});

}  // namespace

// Finds and decompresses the chunks.
void read_rdf_index(Contents& contents) {
  const Bytes file = contents.file;
  if (file.size() < kHeaderSize) {
    contents.problems.add(rules::kTruncated, file.size(), "the file ends inside its header", rules::kCopyAgain);
    return;
  }
  contents.version = std::to_string(u32(file, 8));
  if (u32(file, 8) != kKnownVersion) {
    contents.problems.add(rules::kVersion, 8,
                          fmt::format("RDF version {} is unknown, and is read as version 3", contents.version));
  }
  const uint64_t start = u64(file, 16);
  const uint64_t size = u64(file, 24);
  if (!holds(file, start, size)) {
    contents.problems.add(
        rules::kTruncated, 16,
        fmt::format("the index declares {} bytes from offset {}, but the file ends at {}", size, start, file.size()),
        rules::kCopyAgain);
  } else if (size % kEntrySize != 0 || start < kHeaderSize) {
    contents.problems.add(rules::kRdfIndex, 16, fmt::format("no index can have {} bytes from offset {}", size, start));
  }
  const uint64_t entries = slice(file, start, size).size() / kEntrySize;
  if (entries > limits::kMaxChunks) {
    contents.problems.add(rules::kLimit, start, fmt::format("only the first {} chunks are read", limits::kMaxChunks));
  }
  Index index(contents);
  for (uint64_t entry = 0; entry < std::min<uint64_t>(entries, limits::kMaxChunks); ++entry) {
    index.read_entry(start + entry * kEntrySize);
  }
}

void read_rdf_bodies(Contents& contents) {
  const auto session = std::ranges::find(contents.chunks, "SpmSession", &Chunk::name);
  Bytes sample_times = session == contents.chunks.end() ? Bytes() : session->bytes;
  for (const Chunk& chunk : contents.chunks) {
    if (chunk.bytes.empty() && chunk.size != 0) continue;
    bool is_valid = true;
    if (chunk.name == "SpmSession") sample_times = chunk.bytes;
    if (chunk.name == "SpmCounterData" && session == contents.chunks.end()) {
      contents.problems.add(rules::kMissingChunk, chunk.offset, "SpmCounterData has no SpmSession to give its times");
      continue;
    }
    if (chunk.name == "SpmCounterData") is_valid = read_counter(chunk, sample_times, contents);
    const auto* reader = std::ranges::find(kBodyReaders, chunk.name, &BodyReader::name);
    if (reader != kBodyReaders.end()) {
      if (chunk.version < reader->oldest_version || chunk.version > reader->newest_version) {
        contents.problems.add(rules::kVersion, chunk.offset,
                              fmt::format("{} has version {}, and is read as version {}", chunk.name, chunk.version,
                                          reader->newest_version));
      }
      is_valid = reader->read(chunk, contents);
    }
    if (!is_valid) {
      contents.problems.add(rules::kChunkBody, chunk.offset,
                            fmt::format("{} cannot have a header of {} bytes and {} of data", chunk.name,
                                        chunk.header.size(), chunk.bytes.size()));
    }
  }
}

}  // namespace rackgauge::rgp
