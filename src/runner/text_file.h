// A file that takes a command's text as it is printed, so that a long run can be followed there.
#pragma once

#include "runner/command.h"

namespace rackgauge::cli {

class TextFile {
 public:
  // Throws a usage error if `name` cannot be written, or holds what must not be replaced or added to.
  TextFile(Files& files, const std::string& option, std::string name, const FileKind& kind, bool append);

  bool is_standard_output() const { return place_.is_standard_output(); }

  // The first call replaces the file's contents, unless it is appended to. A failed write does not stop a
  // measurement; it is remembered for check_written().
  void write(std::string_view text);
  bool has_failed() const { return failure_.has_value(); }
  void check_written() const;

 private:
  std::string name_;
  bool append_;
  const OutputFile& place_;
  Fd file_;
  std::optional<Error> failure_;
};

}  // namespace rackgauge::cli
