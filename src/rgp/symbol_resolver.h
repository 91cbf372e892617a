// Finds the names of dispatches, through the PSO, loader and code object chunks.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "rgp/code_object.h"

namespace rackgauge::rgp {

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
