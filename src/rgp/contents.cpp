#include "rgp/contents.h"

#include <cmath>

#include "rgp/clocks.h"
#include "rgp/container/layout.h"
#include "rgp/container/readers.h"
#include "rgp/sqtt/engine_number.h"

namespace rackgauge::rgp {

std::string RepairAdvice::text() const {
  std::string command = "rackgauge rgp repair";
  if (!shader_clock.empty()) command += " --shader-clock " + shader_clock;
  if (!memory_clock.empty()) command += " --memory-clock " + memory_clock;
  return fmt::format("{} '{}'", preamble.empty() ? "run" : preamble, command);
}

void Problems::add(const Rule& rule, uint64_t offset, std::string message, std::string_view remedy) {
  if (remedy.empty() && rule.is_repairable)
    return add(rule, offset, std::move(message), RepairAdvice{.preamble = rule.remedy});
  keep(rule, offset, std::move(message), std::string(remedy.empty() ? rule.remedy : remedy), std::nullopt);
}

void Problems::add(const Rule& rule, uint64_t offset, std::string message, RepairAdvice repair) {
  std::string remedy = repair.text();
  keep(rule, offset, std::move(message), std::move(remedy), std::move(repair));
}

const RepairAdvice* Problems::repair_for(const Problem& problem) const {
  const std::optional<RepairAdvice>& repair = repairs_.at(&problem - list_.data());
  return repair ? &*repair : nullptr;
}

void Problems::keep(const Rule& rule, uint64_t offset, std::string message, std::string remedy,
                    std::optional<RepairAdvice> repair) {
  if (list_.size() < limits::kMaxProblems || rule.effect > worst_) {
    list_.push_back({offset, std::string(rule.name),
                     rule.effect == Rule::kWarning ? Severity::kWarning : Severity::kError, std::move(message),
                     std::move(remedy)});
    repairs_.push_back(std::move(repair));
  } else {
    ++omitted_;
  }
  worst_ = std::max(worst_, rule.effect);
}

const Problem* Problems::first_error() const {
  const auto found = std::ranges::find(list_, Severity::kError, &Problem::severity);
  return found == list_.end() ? nullptr : &*found;
}

std::optional<double> SpmCounter::value(size_t sample) const {
  if (!validity.empty() && u32(validity, sample * sizeof(uint32_t)) == 0) return std::nullopt;
  const size_t at = sample * value_size;
  if (value_size != sizeof(double)) return value_size == sizeof(uint16_t) ? u16(values, at) : u32(values, at);
  const auto derived = std::bit_cast<double>(u64(values, at));
  return std::isfinite(derived) ? std::optional(derived) : std::nullopt;
}

Container detect_container(Bytes file) {
  if (file.starts_with(layout::kMagic)) return Container::kChunked;
  if (file.starts_with("AMD_RDF ") || file.starts_with("RTA_DATA")) return Container::kRdf;
  return read_stream_header(file) ? Container::kBareStream : Container::kNone;
}

void add_stream(Contents& contents, Stream stream, std::optional<uint32_t> trace_version) {
  const auto complain = [&](const Rule& rule, std::string_view what) {
    contents.problems.add(rule, stream.offset, fmt::format("shader engine {}: {}", stream.shader_engine, what));
  };
  if (stream.shader_engine >= limits::kMaxShaderEngines) {
    complain(rules::kChunkBody, fmt::format("no GPU has more than {} shader engines", limits::kMaxShaderEngines));
    stream.shader_engine %= limits::kMaxShaderEngines;
  }
  const std::optional<StreamHeader> header = read_stream_header(stream.tokens);
  const auto declared = std::ranges::find(layout::kTraceVersions, trace_version, &layout::TraceVersion::number);
  if (declared != layout::kTraceVersions.end()) stream.generation = declared->generation;
  // The hardware writes no header on gfx9, so there any first bytes are right.
  if (stream.generation != Generation::kGfx9 && stream.tokens.size() >= kStreamHeaderSize) {
    if (header) {
      stream.generation = header->generation;
    } else if (stream.generation) {
      complain(rules::kStreamHeader, "the stream does not begin with a header token");
    }
    if (!stream.generation) complain(rules::kUnsupportedStream, "the stream is not from gfx9 to gfx12, and is skipped");
  }
  contents.streams.push_back(stream);
}

Contents read_contents(Bytes file, std::string_view path) {
  Contents contents{.file = file, .container = detect_container(file)};
  switch (contents.container) {
    case Container::kNone:
      contents.problems.add(
          rules::kNotACapture, 0,
          file.empty() ? "the file is empty" : "the file does not begin like any known kind of capture");
      return contents;
    case Container::kBareStream:
      add_stream(contents, {.shader_engine = shader_engine_in_header(file, path), .tokens = file}, std::nullopt);
      return contents;
    case Container::kChunked:
      walk_chunks(contents);
      read_chunk_bodies(contents);
      break;
    case Container::kRdf:
      read_rdf_index(contents);
      read_rdf_bodies(contents);
      break;
  }
  if (contents.streams.empty()) contents.problems.add(rules::kNoStreams, file.size(), "the file holds no thread trace");
  check_clock_fields(contents);
  return contents;
}

Contents read_contents(const InputFile& file, std::string_view path) {
  Contents contents = read_contents(file.bytes(), path);
  contents.source = &file;
  return contents;
}

}  // namespace rackgauge::rgp
