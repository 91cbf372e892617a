#include "rgp/symbol_resolver.h"

#include <fmt/core.h>

#include "rgp/progress.h"

namespace rackgauge::rgp {
namespace {

uint64_t gpu_address(uint64_t address) { return bits(address, 47, 0); }

}  // namespace

const FunctionSymbol* SymbolResolver::Code::function_at(uint64_t offset) const {
  const auto after = std::ranges::upper_bound(functions, offset, {}, &FunctionSymbol::address);
  if (after == functions.begin()) return nullptr;
  const FunctionSymbol& function = after[-1];
  return offset - function.address < std::max<uint64_t>(function.size, 1) ? &function : nullptr;
}

SymbolResolver::SymbolResolver(const Contents& contents, Problems& problems) {
  for (const CodeObject& object : contents.code_objects) {
    stop_if_interrupted();
    if (std::optional<Symbols> symbols = read_symbols(object.elf)) {
      Code& code = code_.emplace_back(Code{std::move(symbols->functions)});
      if (object.hash) symbols->hashes = {*object.hash};
      for (const Hash& hash : symbols->hashes) code_by_hash_[hash] = &code;
    } else {
      problems.add(rules::kCodeObject, object.offset,
                   fmt::format("a code object of {} bytes is not an ELF file", object.elf.size()));
    }
  }
  // Mesa's loader events repeat one half of the hash.
  const auto find_code = [&](const Hash& hash) -> Code* {
    auto found = code_by_hash_.find(hash);
    if (found == code_by_hash_.end()) found = code_by_hash_.lower_bound({hash[0], 0});
    return found != code_by_hash_.end() && found->first[0] == hash[0] ? found->second : nullptr;
  };
  for (const LoaderEvent& load : contents.loads) {
    Code* code = find_code(load.hash);
    if (code == nullptr || gpu_address(load.address) == 0) continue;
    code->loaded_at = gpu_address(load.address);
    // If several code objects were loaded at one address, that address cannot identify any of them.
    const Code*& occupant = code_by_address_.try_emplace(code->loaded_at, code).first->second;
    if (occupant != code) occupant = nullptr;
  }
  const std::map<Hash, Hash> code_hashes(contents.code_of_pipelines.begin(), contents.code_of_pipelines.end());
  for (const Pipeline& pipeline : contents.pipelines) {
    const auto other = code_hashes.find(pipeline.hash);
    pipelines_[pipeline.api_hash] = {pipeline.name,
                                     find_code(other == code_hashes.end() ? pipeline.hash : other->second)};
  }
}

std::string_view SymbolResolver::find(uint64_t api_hash, uint64_t address) const {
  address = gpu_address(address);
  if (const auto pipeline = pipelines_.find(api_hash); api_hash != 0 && pipeline != pipelines_.end()) {
    const auto& [name, code] = pipeline->second;
    if (!name.empty()) return name;
    if (code != nullptr && !code->functions.empty()) {
      const FunctionSymbol* function = code->function_at(address - code->loaded_at);
      return (function != nullptr ? *function : code->functions.front()).name;
    }
  }
  const auto after = code_by_address_.upper_bound(address);
  if (after == code_by_address_.begin()) return {};
  const auto& [loaded_at, code] = *std::prev(after);
  const FunctionSymbol* function = code != nullptr ? code->function_at(address - loaded_at) : nullptr;
  return function != nullptr ? function->name : std::string_view();
}

}  // namespace rackgauge::rgp
