#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rackgauge::profile {

// The functions of an ELF file or of the kernel, by address.
class SymbolTable {
 public:
  // The text of /proc/kallsyms. The table is empty if the addresses are hidden.
  static SymbolTable from_kallsyms(std::string_view text);

  // A symbol of size 0 reaches to the next one. Call sort() after the last.
  void add(uint64_t start, uint64_t size, std::string_view name, bool is_global);
  // Of several names for one address it keeps the one that a programmer would have typed.
  void sort();

  bool empty() const { return symbols_.empty(); }
  // Empty if no symbol holds the address.
  std::string_view find(uint64_t address) const;

 private:
  struct Symbol {
    uint64_t start;
    uint64_t size;
    size_t name_start;
    uint32_t name_length;
    bool is_global;
  };

  std::string_view name_of(const Symbol& symbol) const { return {&names_[symbol.name_start], symbol.name_length}; }

  std::vector<Symbol> symbols_;
  std::string names_;
};

}  // namespace rackgauge::profile
