#pragma once

#include "base/system_files.h"
#include "fuzz/checks.h"
#include "sources/scan.h"
#include "support/scratch_folder.h"

namespace rackgauge::fuzz {

// A file for each part of the input, whose first line is its path.
class FileTree : public ScratchFolder {
 public:
  explicit FileTree(std::string_view input) { add(input); }

  // Each path is taken to be below `prefix`.
  void add(std::string_view input, const std::string& prefix = "") const {
    for (std::string_view part : parts_of(input)) {
      const std::string name(sources::take_line(part));
      if (name.starts_with('/') || name.find("..") != std::string::npos || name.find('\0') != std::string::npos)
        continue;
      try {
        write(prefix + name, part);
      } catch (const std::filesystem::filesystem_error&) {
        // The name is too long, or leads through a file.
      }
    }
  }

  SystemFiles system() const { return {path() / "sys", path() / "proc"}; }
};

}  // namespace rackgauge::fuzz
