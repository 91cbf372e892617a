#include "result/saved_file.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/input_file.h"
#include "base/json/codec.h"
#include "base/recording_format.h"
#include "base/safe_text.h"
#include "base/units.h"
#include "base/wait.h"
#include "result/chrome_trace.h"
#include "result/unpacker.h"

namespace rackgauge {
namespace {

constexpr uint64_t kMostInflated = 2 * kGiB;
constexpr uint64_t kLongestPackedLine = 64 * kMiB;
constexpr std::string_view kSchemaPrefix = "rackgauge.";
constexpr std::string_view kRecording = "agent";
constexpr const char* kKnownKinds =
    "name a file that --json or the agent's --record wrote, an RGP capture or a PyTorch trace";

// What tells one kind of our files from another.
struct KindKeys {
  JsonValue schema;
  RACKGAUGE_FIELDS(schema)
};

// Files that were joined may each start with a byte-order mark, and a power cut may have left zeros.
std::string_view from_next_value(std::string_view text) {
  return text.substr(std::min(text.size(), text.find_first_not_of(std::string_view(" \t\r\n\0\xEF\xBB\xBF", 8))));
}

std::string_view from_next_line(std::string_view text) { return text.substr(std::min(text.size(), text.find("\n{"))); }

std::string unpacked_whole(std::string_view packed) {
  Unpacker unpacker(packed);
  std::string text;
  for (std::string_view piece = unpacker.next(); !piece.empty(); piece = unpacker.next()) {
    stop_if_interrupted();
    if (text.size() + piece.size() > kMostInflated)
      throw Error(fmt::format("unpacks to more than {}", format_size(kMostInflated)),
                  fmt::format("unpack it with {} -d first", unpacker.format()));
    text += piece;
  }
  if (unpacker.fault() == Unpacker::Fault::kNone) return text;
  throw Error(unpacker.fault() == Unpacker::Fault::kCutShort ? "is cut short"
                                                             : fmt::format("is a damaged {} file", unpacker.format()),
              "copy it again from its source");
}

// The first of it that can be unpacked.
std::string unpacked_start(std::string_view packed) {
  Unpacker unpacker(packed);
  std::string text;
  while (text.size() < kKindBytes) {
    const std::string_view piece = unpacker.next();
    if (piece.empty() && (!text.empty() || !unpacker.skip_damage())) break;
    text += piece.substr(0, kKindBytes - text.size());
  }
  return text;
}

// What unpack_lines() had to leave out.
struct PackedLoss {
  size_t damaged_parts = 0;
  bool is_cut = false;
  bool has_long_line = false;  // It stopped there.
};

// Gives `take` whole lines, a few at a time, and last what follows the last line feed.
PackedLoss unpack_lines(std::string_view packed, const std::function<void(std::string_view)>& take) {
  PackedLoss loss;
  Unpacker unpacker(packed);
  std::string text;
  while (true) {
    size_t end_of_piece = 0;
    for (std::string_view piece = unpacker.next(); !piece.empty(); piece = unpacker.next()) {
      stop_if_interrupted();
      end_of_piece = unpacker.offset();
      if (text.size() + std::min(piece.find('\n'), piece.size()) > kLongestPackedLine) return {.has_long_line = true};
      const size_t whole = piece.rfind('\n') + 1;
      if (whole > 0) {
        take(text.append(piece.substr(0, whole)));
        text.clear();
      }
      text += piece.substr(whole);
    }
    const Unpacker::Fault fault = unpacker.fault();
    if (fault == Unpacker::Fault::kNone) break;
    const bool ends_line = text.empty();
    text.clear();
    if (unpacker.skip_damage()) {
      ++loss.damaged_parts;
      continue;
    }
    // Since the file was opened, the agent may have put the next block's header in place of the frame's end.
    if (ends_line && end_of_piece + kFrameEnd.size() == packed.size()) break;
    loss.is_cut = fault == Unpacker::Fault::kCutShort;
    loss.damaged_parts += loss.is_cut ? 0 : 1;
    break;
  }
  take(text);
  return loss;
}

}  // namespace

struct SavedFile::Contents {
  explicit Contents(const std::string& path) : name(terminal_text(path)), file(path), bytes(file.bytes()) {}

  // The number of the line on which `rest`, an end of the text, starts.
  size_t line_of(std::string_view rest) const {
    return 1 + std::ranges::count(bytes.substr(0, bytes.size() - rest.size()), '\n');
  }

  // The pages of a large file that were read would otherwise stay in our resident set, beside those of the other inputs
  // and all that is made of them. Another walk finds them in the page cache.
  void release_pages() const {
    constexpr size_t kLargeFile = 4 * kMiB;
    const std::string_view mapped = file.bytes();
    if (mapped.size() >= kLargeFile) madvise(const_cast<char*>(mapped.data()), mapped.size(), MADV_DONTNEED);
  }

  std::string name;
  InputFile file;
  std::string inflated;
  std::string_view bytes;
  std::string_view json;
  bool is_packed_recording = false;  // Then `bytes` are still packed, and `json` is only their start.
};

SavedFile::SavedFile(const std::string& path, bool (*is_capture)(std::string_view))
    : contents_(std::make_shared<Contents>(path)) {
  Contents& contents = *contents_;
  contents.file.read([&] {
    try {
      if (Unpacker::is_packed(contents.bytes)) {
        contents.json = contents.inflated = unpacked_start(contents.bytes);
        contents.is_packed_recording = FileKind::of_contents(contents.json) == FileKind::recording();
        if (contents.is_packed_recording) return void(kind_ = kRecording);
        contents.bytes = contents.inflated = unpacked_whole(contents.bytes);
      }
      if (is_capture != nullptr && is_capture(contents.bytes)) return void(kind_ = kCapture);
      contents.json = from_next_value(utf8_text(contents.bytes));
    } catch (const Error& fault) {
      if (fault.kind() == ErrorKind::kInterrupted) throw;
      throw error(fault.what(), fault.hint());
    }
    kind_ = find_kind();
  });
}

std::string SavedFile::find_kind() const {
  const std::string_view json = contents_->json;
  if (json.empty()) throw error("is empty", "check that the command which wrote it ran to its end");
  if (!json.starts_with('{') && !json.starts_with('[')) throw error("is neither JSON nor a GPU capture", kKnownKinds);
  if (is_chrome_trace(json)) return std::string(kPytorchTrace);
  KindKeys keys;
  const auto fault_in = [&](std::string_view text) -> std::optional<JsonError> {
    try {
      JsonValue any;
      const bool is_object = from_next_value(text).starts_with('{');
      read_json_prefix(text, is_object ? json_type<KindKeys>() : json_type<JsonValue>(),
                       is_object ? static_cast<void*>(&keys) : &any, [](const auto& read) { read(); });
      return std::nullopt;
    } catch (const JsonError& fault) {
      return fault;
    }
  };
  // Our files name their schema first, which spares a pass over all the rest.
  fault_in(json.substr(0, kKindBytes));
  if (!keys.schema.text.starts_with(kSchemaPrefix)) {
    const std::optional<JsonError> fault = fault_in(json);
    // A recording goes on after a line that a power cut left unfinished.
    if (fault && (fault_in(from_next_line(json)) || kind_of_schema(keys.schema.text) != kRecording))
      throw explained(*fault);
  }
  if (keys.schema.text.starts_with(kSchemaPrefix)) return kind_of_schema(keys.schema.text);
  throw error("is JSON of another kind: it has no rackgauge \"schema\"", kKnownKinds);
}

std::string SavedFile::kind_of_schema(std::string_view schema) const {
  if (!schema.starts_with(kSchemaPrefix)) return {};
  const std::vector<std::string_view> parts = split(schema.substr(kSchemaPrefix.size()), '/');
  std::string kind = fmt::format("{:.80}", terminal_text(parts.front()));
  if (parts.size() == 2 && parts.back() == "1" && kind != kCapture && kind != kPytorchTrace) return kind;
  const bool newer = parts.size() == 2 && parts.back() > "1" && parts.back() < ":";
  throw error(fmt::format("has {} schema, {:.80}; this release reads rackgauge.{}/1", newer ? "a newer" : "an unknown",
                          terminal_text(schema), kind),
              "upgrade rackgauge to the version that wrote it");
}

const std::string& SavedFile::name() const { return contents_->name; }

std::string SavedFile::description() const {
  if (kind_ == kRecording) return "an agent recording";
  if (kind_ == "rgp-info") return "a GPU capture's summary";
  if (kind_ == "mesh-journal") return "the journal of a mesh";
  if (kind_.empty()) return "a result";
  if (kind_ == kCapture || kind_ == kPytorchTrace) return "a " + kind_;
  if (kind_ == "bench" || kind_ == "stat" || kind_ == "profile" || kind_ == "mesh")
    return fmt::format("a {} result", kind_);
  return fmt::format("a {}{}/1 document", kSchemaPrefix, kind_);
}

bool SavedFile::is_scan() const { return kind_ == "mesh" || kind_ == "mesh-journal"; }

void SavedFile::require(std::initializer_list<std::string_view> kinds, const std::string& hint) const {
  if (std::ranges::count(kinds, kind_) == 0) throw error("is of another kind: " + description(), hint);
}

void SavedFile::with_bytes(const std::function<void(std::string_view)>& work) const {
  contents_->file.read([&] { work(contents_->bytes); });
  contents_->release_pages();
}

void SavedFile::read_into(const JsonType& type, void* result) const {
  const TextKeeper keeper = [file = *this](const std::function<void()>& read) {
    try {
      file.contents_->file.read(read);
      file.contents_->release_pages();
    } catch (const JsonError& fault) {
      throw file.explained(fault);
    }
  };
  keeper([&] {
    const std::string_view rest = contents_->json.substr(read_json_prefix(contents_->json, type, result, keeper));
    if (from_next_value(rest).empty()) return;
    throw error(fmt::format("has more text after its JSON ends at line {}", contents_->line_of(rest)),
                "keep each result in a file of its own, without other output");
  });
}

std::string SavedFile::read_lines(const JsonType& type, void* line, const std::string* schema,
                                  const std::function<bool(Nanos)>& is_wanted,
                                  const std::function<void(bool)>& parsed) const {
  size_t skipped = 0;
  size_t first_line = 0;
  size_t lines_before = 0;
  bool is_cut = false;
  const auto read_text = [&](std::string_view text) {
    for (std::string_view rest = from_next_value(text); !rest.empty(); rest = from_next_value(rest)) {
      stop_if_interrupted();
      if (const std::optional<Nanos> time = is_wanted ? time_of_line(rest) : std::nullopt; time && !is_wanted(*time)) {
        rest = from_next_line(rest);
        continue;
      }
      size_t length = 0;
      try {
        length = read_json_prefix(rest, type, line);
      } catch (const JsonError& fault) {
        // An agent that was upgraded may have added to the file, which kind_of_schema() refuses.
        if (fault.fault == JsonError::Fault::kWrongType && kind_of_schema(*schema) == kind_) throw explained(fault);
        is_cut = fault.fault == JsonError::Fault::kCutShort && from_next_line(rest).empty();
      }
      const bool is_sound = length > 0 && kind_of_schema(*schema) == kind_;
      if (!is_sound && skipped++ == 0)
        first_line = lines_before + 1 + std::ranges::count(text.substr(0, text.size() - rest.size()), '\n');
      is_cut &= !is_sound;
      rest = is_sound ? rest.substr(length) : from_next_line(rest);
      parsed(is_sound);
    }
  };
  PackedLoss loss;
  with_bytes([&](std::string_view bytes) {
    if (!contents_->is_packed_recording) return read_text(bytes);
    loss = unpack_lines(bytes, [&](std::string_view text) {
      read_text(text);
      for (size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) ++lines_before;
    });
  });
  if (loss.has_long_line)
    throw error(fmt::format("unpacks to a line of more than {}", format_size(kLongestPackedLine)),
                "if it is a recording, unpack it first");
  if (loss.damaged_parts > 0)
    return fmt::format("'{}' is damaged in {}: the samples that cannot be unpacked are left out", name(),
                       counted(loss.damaged_parts, "place"));
  if (skipped == 0 && loss.is_cut) return fmt::format("'{}' is cut short: its end is left out", name());
  if (skipped == 0) return {};
  if (skipped == 1 && is_cut) return fmt::format("'{}' is cut short: its last sample is left out", name());
  return fmt::format("'{}': left out {} that cannot be read, the first at line {}", name(), counted(skipped, "sample"),
                     first_line);
}

Error SavedFile::error(std::string_view what, std::string hint) const {
  return Error(fmt::format("'{}' {}", name(), what), std::move(hint));
}

Error SavedFile::explained(const JsonError& fault) const {
  if (fault.fault == JsonError::Fault::kCutShort)
    return error("is cut short", "copy it again, or repeat the run that wrote it");
  if (fault.fault == JsonError::Fault::kTooDeep)
    return error(fmt::format("is nested more than {} levels deep, which no result is", kDeepestJson), kKnownKinds);
  if (fault.fault == JsonError::Fault::kWrongType) {
    return error(fmt::format("is not laid out as {} is: {}", description(), fault.what()),
                 "use the file as it was written, or undo the edit");
  }
  return error(
      fmt::format("is not valid JSON at line {}", contents_->line_of(contents_->json.substr(fault.offset - 1))),
      "undo the edit there, or copy it again");
}

}  // namespace rackgauge
