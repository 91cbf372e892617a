#pragma once

#include <optional>
#include <vector>

#include "rgp/contents.h"

namespace rackgauge::rgp {

struct FunctionSymbol {
  uint64_t address = 0;  // From where the code object is loaded.
  uint64_t size = 0;
  std::string_view name;
};

struct Symbols {
  std::vector<FunctionSymbol> functions;  // By address.
  // The pipeline's hash in PAL's metadata. Else tinygrad's, from the MD5 of the bytes: of all first, and then without
  // each trailing zero that may be a container's padding.
  std::vector<Hash> hashes;
};

// None if it is not an ELF file. Names point into `elf`.
std::optional<Symbols> read_symbols(Bytes elf);

}  // namespace rackgauge::rgp
