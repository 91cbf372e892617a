#include "profile/symbols/symbol_table.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"

namespace rackgauge::profile {

SymbolTable SymbolTable::from_kallsyms(std::string_view text) {
  SymbolTable table;
  // "ffffffffc0a01000 t name\t[module]"
  for (const std::string_view line : split(text, '\n')) {
    const size_t space = line.find(' ');
    if (space == std::string_view::npos || line.size() < space + 4) continue;
    const uint64_t address = parse_number<uint64_t>(line.substr(0, space), 16).value_or(0);
    const char type = line[space + 1];
    const std::string_view name = line.substr(space + 3);
    if (address != 0 && std::string_view("tTwW").find(type) != std::string_view::npos)
      table.add(address, 0, name.substr(0, name.find('\t')), type == 'T');
  }
  table.sort();
  return table;
}

void SymbolTable::add(uint64_t start, uint64_t size, std::string_view name, bool is_global) {
  if (name.empty()) return;
  symbols_.push_back({start, size, names_.size(), static_cast<uint32_t>(name.size()), is_global});
  names_.append(name);
}

void SymbolTable::sort() {
  const auto preference = [&](const Symbol& symbol) {
    const std::string_view name = name_of(symbol);
    return std::tuple(symbol.size, name.find_first_not_of('_'), !symbol.is_global, name.size(), name);
  };
  std::ranges::sort(symbols_, [&](const Symbol& left, const Symbol& right) {
    return left.start != right.start ? left.start < right.start : preference(left) < preference(right);
  });
  symbols_.erase(std::ranges::unique(symbols_, {}, &Symbol::start).begin(), symbols_.end());
}

std::string_view SymbolTable::find(uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::start);
  if (after == symbols_.begin()) return {};
  const Symbol& symbol = *std::prev(after);
  return symbol.size == 0 || address - symbol.start < symbol.size ? name_of(symbol) : std::string_view();
}

}  // namespace rackgauge::profile
