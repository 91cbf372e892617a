#include "rgp/builder.h"

#include "base/safe_text.h"
#include "rgp/container/layout.h"
#include "rgp/limits.h"
#include "rgp/symbols.h"

namespace rackgauge::rgp {
namespace {

using namespace layout;

constexpr size_t kCpuInfoSize = 112;
constexpr size_t kAsicInfoSize = 768;
constexpr size_t kApiInfoSize = 560;
constexpr size_t kAsicInfoAt = kFileHeaderSize + kCpuInfoSize;
constexpr size_t kRoomForTables = 4 * kKiB;
constexpr uint32_t kGenericApi = 2;

template <typename Value>
void put(std::string& bytes, size_t at, Value value) {
  std::memcpy(&bytes.at(at + sizeof value - 1) + 1 - sizeof value, &value, sizeof value);
}

struct ChunkHeader {
  Type type;
  uint16_t major = 0;
  uint16_t minor = 0;
  size_t index = 0;
};

// Appends a chunk of `fields` zeroed bytes, its header among them, and then `payload`. Returns its offset.
size_t append_chunk(std::string& file, const ChunkHeader& header, size_t fields, Bytes payload = {}) {
  const size_t at = file.size();
  file.append(fields, '\0').append(payload);
  put(file, at, header.type);
  put<uint8_t>(file, at + kIndexAt, header.index);
  put(file, at + kMinorAt, header.minor);
  put(file, at + kMajorAt, header.major);
  put<uint32_t>(file, at + kSizeAt, fields + payload.size());
  if (const auto offset = right_file_offset(header.type, at)) put<uint32_t>(file, at + kFileOffsetAt, *offset);
  return at;
}

void append_table(std::string& file, const ChunkHeader& header, Bytes records, uint32_t count, size_t record_size) {
  const size_t at = append_chunk(file, header, kRecordsAt, records);
  put<uint32_t>(file, at + kRecordSizeAt, record_size);
  put(file, at + kRecordCountAt, count);
}

const TraceVersion& trace_version(Generation generation) {
  return *std::ranges::find(kTraceVersions, generation, &TraceVersion::generation);
}

}  // namespace

// The date is left at zero, so that the same inputs give the same file.
Builder::Builder() : file_(kFileHeaderSize, '\0') {
  file_.replace(0, kMagic.size(), kMagic);
  put<uint32_t>(file_, 4, 1);
  put<uint32_t>(file_, 8, 5);
  put<uint32_t>(file_, 12, 1);
  put<uint32_t>(file_, kFirstChunkAt, kFileHeaderSize);
  put<uint64_t>(file_, append_chunk(file_, {kCpuInfo}, kCpuInfoSize) + 88, kSecond);
  append_chunk(file_, {kAsicInfo, 0, 5}, kAsicInfoSize);
  put(file_, append_chunk(file_, {kApiInfo, 0, 2}, kApiInfoSize) + 16, kGenericApi);
}

Builder::Builder(const Contents& capture)
    : is_new_(false), is_chunked_(capture.container == Container::kChunked), streams_(capture.streams.size()) {
  if (capture.problems.lost_contents()) {
    const Problem& error = *capture.problems.first_error();
    throw Error("the capture is damaged: " + terminal_text(error.message), error.remedy);
  }
  file_ = capture.file;
  if (capture.source != nullptr) capture.source->check_whole();
  for (const Stream& stream : capture.streams) generation_ = stream.generation ? stream.generation : generation_;
}

void Builder::require_room(uint64_t bytes) const {
  if (!is_chunked_) throw Error("only a chunked capture can be added to", "start from bare streams instead");
  const uint64_t tables = code_records_.size() + load_records_.size() + pipeline_records_.size() + kRoomForTables;
  if (file_.size() + tables + bytes > limits::kMaxChunkedFile) {
    throw Error("a capture cannot be larger than 2 GiB", "pack fewer streams in each capture");
  }
}

void Builder::add_stream(unsigned shader_engine, Bytes tokens) {
  require_room(tokens.size());
  const std::optional<Generation> generation = read_stream_header(tokens).value_or(StreamHeader()).generation;
  if (!generation) {
    throw Error("the file is not a bare SQTT stream of gfx9 to gfx12",
                "a stream begins with its header token, or on gfx9 with the 8 bytes that ROCm and tinygrad add");
  }
  if (generation_ && generation_ != generation) {
    throw Error(fmt::format("the stream is from {}, and the streams before it from {}",
                            name_of(kGenerations, *generation), name_of(kGenerations, *generation_)),
                "pack each GPU's streams on their own");
  }
  if (streams_ >= limits::kMaxWrittenStreams || shader_engine >= limits::kMaxShaderEngines) {
    throw Error(fmt::format("a capture holds at most {} streams, of shader engines 0 to {}", limits::kMaxWrittenStreams,
                            limits::kMaxShaderEngines - 1),
                "join the streams of each shader engine end to end, with cat");
  }
  const unsigned traced_unit = traced_unit_in_header(*generation, u64(tokens, 0)).unit;
  // A capture's gfx9 streams are as the hardware wrote them.
  if (generation == Generation::kGfx9) tokens.remove_prefix(kStreamHeaderSize);

  const size_t description =
      append_chunk(file_, {kSqttDescription, 0, 2, streams_}, chunk_kind(kSqttDescription).least_size);
  put<uint32_t>(file_, description + kShaderEngineAt, shader_engine);
  put(file_, description + kTraceVersionAt, trace_version(*generation).number);
  put<uint16_t>(file_, description + 24, 1);
  put<uint32_t>(file_, description + kTracedUnitAt, traced_unit);
  put<uint32_t>(file_, append_chunk(file_, {kSqttData, 0, 0, streams_}, kStreamAt, tokens) + kStreamSizeAt,
                tokens.size());
  generation_ = generation;
  shader_engines_ = std::max(shader_engines_, shader_engine + 1);
  ++streams_;
  has_new_streams_ = true;
}

void Builder::add_code_object(Bytes elf, uint64_t load_address) {
  require_room(elf.size());
  const Hash hash = require_symbols(elf).hashes.front();
  const uint32_t padded = (elf.size() + 3) / 4 * 4;
  code_records_.append(encoded(padded)).append(elf).append(padded - elf.size(), '\0');

  std::string load(kLoadSize, '\0');
  put(load, 8, load_address);
  put(load, 16, hash);
  load_records_ += load;
  std::string pipeline(kPipelineSize, '\0');
  put(pipeline, 0, hash[0]);
  put(pipeline, 8, hash);
  pipeline_records_ += pipeline;
  ++code_objects_;
}

// Streams show only their GPU's generation and number of engines, so the other fields stay zero.
void Builder::describe_device(std::string& file, const ClockHints& shader, const ClockHints& memory) const {
  put<uint32_t>(file, kAsicInfoAt + kShaderEnginesAt, shader_engines_);
  put<uint64_t>(file, kAsicInfoAt + kTimestampClockAt, kUsualTicksPerS);
  // The GPU ran at a clock that the user gives, so its peak is at least that. Without a peak, a reader could take the
  // clock for one of Mesa's substitutes.
  put(file, kAsicInfoAt + kPeakShaderClockAt, std::max(shader.device_hz, shader.given_hz));
  put(file, kAsicInfoAt + kPeakMemoryClockAt, std::max(memory.device_hz, memory.given_hz));
  if (generation_) put(file, kAsicInfoAt + kIpLevelAt, trace_version(*generation_).ip_level);
}

Repair Builder::finish(const ClockHints& shader, const ClockHints& memory) const {
  std::string file = file_;
  if (is_new_) describe_device(file, shader, memory);
  if (code_objects_ != 0) {
    append_table(file, {kCodeObjects}, code_records_, code_objects_, kRecordsAt + code_records_.size());
    append_table(file, {kLoaderEvents, 1, 0}, load_records_, code_objects_, kLoadSize);
    append_table(file, {kPsoCorrelation}, pipeline_records_, code_objects_, kPipelineSize);
  }
  // An undamaged file that is only rewritten stays as it is.
  const bool is_changed = has_new_streams_ || code_objects_ != 0;
  // A new capture's clocks are still zero here. repair() chooses them, as it does for any other file.
  return repair(read_contents(file), {.shader = shader, .memory = memory, .replace_substitutes = is_changed});
}

}  // namespace rackgauge::rgp
