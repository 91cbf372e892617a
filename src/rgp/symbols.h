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
// The same, but it throws if it is not an ELF file.
Symbols require_symbols(Bytes elf);

// The GPU's addresses have 48 bits, which some writers extend by their sign.
inline uint64_t gpu_address(uint64_t address) { return bits(address, 47, 0); }

// Adds a code object that the file lacks. Dispatches find it by its hash, or else by its address, unless that is 0.
// `elf` must outlive `contents`. Throws if it is not an ELF file for AMD's GPUs.
void add_code_object(Contents& contents, Bytes elf, uint64_t load_address, uint64_t rocm_id = 0);

// Finds the names of dispatches, through the PSO, loader and code object chunks.
class SymbolResolver {
 public:
  struct Code {
    size_t object = 0;  // Its place in Contents::code_objects.
    std::vector<FunctionSymbol> functions;
    uint64_t loaded_at = 0;  // The last address that it was loaded at; 0 if none is known.

    const FunctionSymbol* function_at(uint64_t offset) const;
  };

  SymbolResolver(const Contents& contents, Problems& problems);

  // For a pipeline hash from a bind marker and a program's address, either of which may be 0. Empty if unknown.
  std::string_view find(uint64_t api_hash, uint64_t address) const;

  // The code objects that are ELF files.
  const std::deque<Code>& code() const { return code_; }
  // Null if unknown.
  const Code* code_of_pipeline(uint64_t api_hash) const;
  // The code that was loaded nearest below `address`, or null, and how far into it that address lies.
  std::pair<const Code*, uint64_t> code_below(uint64_t address) const;

 private:
  std::deque<Code> code_;
  std::map<Hash, Code*> code_by_hash_;
  std::map<uint64_t, const Code*> code_by_address_;
  std::map<uint64_t, std::pair<std::string_view, const Code*>> pipelines_;
};

}  // namespace rackgauge::rgp
