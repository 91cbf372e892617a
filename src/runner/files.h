#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/output_file.h"

namespace rackgauge::cli {

// The files that one command reads and writes. No output may replace an input, another output, or a file of another
// kind, and all that is known before any work is done.
class Files {
 public:
  // `option` is the flag that names it; empty for a positional argument.
  void reads(std::string name, std::string option = {});
  // Throws a usage error if it cannot be written. The file lives as long as this does.
  const OutputFile& writes(const std::string& option, const std::string& name, std::optional<FileKind> kind);

  // Throws a usage error.
  void check() const;
  bool take_standard_output() const;

 private:
  struct Input {
    std::string name;
    std::string option;
  };
  struct Output {
    std::string name;
    std::string option;
    std::optional<FileKind> kind;
    OutputFile file;
  };

  std::vector<Input> inputs_;
  std::deque<Output> outputs_;
};

}  // namespace rackgauge::cli
