// Outputs: what kind of file each is, and where it may be written.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace rackgauge {

// What a file holds, so that an output never replaces a file of another kind or goes under a misleading name.
struct FileKind {
  enum class Format { kJson, kCsv, kHtml, kIntervalLog, kPerfetto, kCapture, kHostList, kFolded, kPprof, kOther };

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
  static FileKind host_list() { return {Format::kHostList}; }
  static FileKind folded() { return {Format::kFolded}; }
  static FileKind pprof() { return {Format::kPprof}; }

  // Judges by a file's first kKindBytes bytes. None if they are of no known format.
  static std::optional<FileKind> of_contents(std::string_view start);

  bool operator==(const FileKind&) const = default;
  // Such as "an HTML page".
  std::string description() const;

  Format format;
  std::string variety;  // Of JSON and CSV. Empty for another program's.
};

inline constexpr size_t kKindBytes = 4096;
// In the gzip header of our pprof files, which tells them from archives without unpacking them.
inline constexpr std::string_view kPprofComment = "rackgauge pprof";

// Throws a usage error if the ending of `name` promises another format than that of `output`, or if a file that begins
// with `old_start` may not be replaced by it. Contents of no known format may be, if the name has the output's ending.
void check_kind_of_output(const FileKind& output, std::string_view name, std::string_view old_start);

// Takes the pieces of an output, in order.
using Sink = std::function<void(std::string_view piece)>;

// A place for a result, checked before the work and written whole after it. Between the two nothing is
// on disk, so a killed process leaves nothing behind and an older file survives.
class OutputFile {
 public:
  // "-" is standard output. Throws a usage error if the path cannot be written, or if check_kind() does.
  // Without a kind, any file is replaced.
  OutputFile(const std::string& name, const std::optional<FileKind>& kind);

  // Throws a usage error if the file holds, or is named as, another kind. Pipes and devices take any.
  void check_kind(const FileKind& kind) const;

  bool is_standard_output() const { return standard_output_; }
  // Whether `name` is another name for this place. Pipes and devices can be shared, and never are.
  bool is_same_as(const std::string& name) const;

  void write(std::string_view content) const;
  // For more than should be held in memory. If `produce` throws, a file is left as it was.
  void write_pieces(const std::function<void(const Sink&)>& produce) const;

 private:
  std::string name_;
  bool standard_output_ = false;
  Fd stream_;                   // A pipe or device, which is written in place.
  std::filesystem::path path_;  // Else the file to replace, with links resolved.
};

// Returns false, with errno set, if not everything was written. It waits for a slow reader, but not after Ctrl-C.
bool write_all(int fd, std::string_view bytes);

}  // namespace rackgauge
