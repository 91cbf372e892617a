#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/file_kind.h"

namespace rackgauge {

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
