// The source lines of a code object, from its DWARF.
#pragma once

#include <vector>

#include "rgp/bytes.h"

namespace rackgauge::rgp {

class SourceLines {
 public:
  // Empty if it has no line table that can be read. Throws if it has one that is too large, or libdw cannot be loaded.
  explicit SourceLines(Bytes elf);

  // "FILE:LINE"; empty if unknown.
  std::string at(uint64_t address) const;

 private:
  struct Row {
    uint64_t address = 0;
    int line = 0;  // 0 where there is none, as after a sequence's end.
    size_t file = 0;
  };

  std::vector<Row> rows_;  // By address.
  std::vector<std::string> files_;
};

}  // namespace rackgauge::rgp
