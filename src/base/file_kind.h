// What a file holds, so that an output never replaces a file of another kind or goes under a misleading name.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rackgauge {

struct FileKind {
  enum class Format { kJson, kCsv, kHtml, kIntervalLog, kPerfetto, kCapture, kOther };

  // A document with the schema "rackgauge.NAME/N". The commands of a family, such as `rgp info` and `rgp check`, or
  // `cpu`, `events` and `metrics`, write one kind.
  static FileKind json(std::string_view name);
  static FileKind of_schema(std::string_view schema);
  static FileKind recording() { return json("agent-recording"); }
  static FileKind perftest_json() { return json("perftest"); }
  // A table of "bench", "mesh" or "rgp".
  static FileKind csv(std::string_view command) { return {Format::kCsv, std::string(command)}; }
  static FileKind html() { return {Format::kHtml}; }
  static FileKind interval_log() { return {Format::kIntervalLog}; }
  static FileKind perfetto() { return {Format::kPerfetto}; }
  static FileKind capture() { return {Format::kCapture}; }

  // Judges by a file's first kKindBytes bytes. None if they are of no known format.
  static std::optional<FileKind> of_contents(std::string_view start);

  bool operator==(const FileKind&) const = default;
  // Such as "an HTML page".
  std::string description() const;

  Format format;
  std::string variety;  // Of JSON and CSV. Empty for another program's.
};

inline constexpr size_t kKindBytes = 4096;

// Throws a usage error if the ending of `name` promises another format than that of `output`, or if a file that begins
// with `old_start` may not be replaced by it. Contents of no known format may be, if the name has the output's ending.
void check_kind_of_output(const FileKind& output, std::string_view name, std::string_view old_start);

}  // namespace rackgauge
