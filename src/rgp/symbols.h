// The ELF symbols of code objects, and the names that they give to dispatches.
#pragma once

#include <map>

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

// Finds the names of dispatches, through the PSO, loader and code object chunks.
class SymbolResolver {
 public:
  SymbolResolver(const Contents& contents, Problems& problems);

  // For a pipeline hash from a bind marker and a program's address, either of which may be 0. Empty if unknown.
  std::string_view find(uint64_t api_hash, uint64_t address) const;

 private:
  struct Code {
    std::vector<FunctionSymbol> functions;
    uint64_t loaded_at = 0;

    const FunctionSymbol* function_at(uint64_t offset) const;
  };

  std::deque<Code> code_;
  std::map<Hash, Code*> code_by_hash_;
  std::map<uint64_t, const Code*> code_by_address_;
  std::map<uint64_t, std::pair<std::string_view, const Code*>> pipelines_;
};

}  // namespace rackgauge::rgp
