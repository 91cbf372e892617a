// Finds the code that a dispatch ran: its code object, and the place in it.
#pragma once

#include <variant>

#include "rgp/isa/obstacles.h"
#include "rgp/sqtt/segment.h"
#include "rgp/symbols.h"

namespace rackgauge::rgp {

struct CodeSection {
  uint64_t address = 0;  // From where the code object is loaded.
  Bytes bytes;
};

struct CodeImage {
  const SymbolResolver::Code* symbols = nullptr;
  Bytes elf;
  uint64_t rocm_id = 0;
  std::vector<CodeSection> sections;  // The executable ones, by address.

  // Null if there is no code at that address.
  const CodeSection* section_at(uint64_t address) const;
  // The bytes of the function around `address`; where it has no symbol, those between its neighbours.
  CodeSection function_around(const CodeSection& section, uint64_t address) const;
};

struct CodePlace {
  const CodeImage* image = nullptr;
  uint64_t address = 0;     // In the code object.
  bool is_assumed = false;  // Nothing in the trace names this code object: it is only the one that fits.
};

class CodeMap {
 public:
  explicit CodeMap(const Contents& contents);

  std::variant<CodePlace, Stop> entry_of(const EngineEvent& dispatch) const;
  // For a jump out of a wave's own code object.
  std::optional<CodePlace> place_of(uint64_t gpu_address) const;

 private:
  const CodeImage* image_of(const SymbolResolver::Code* code) const;
  static std::variant<CodePlace, Stop> entry_in(const CodeImage& image, uint64_t address);
  std::variant<CodePlace, Stop> assume_entry(const EngineEvent& dispatch) const;

  Problems ignored_;  // The analysis reports them.
  SymbolResolver names_;
  std::map<size_t, CodeImage> images_;  // By their place in Contents::code_objects.
  std::map<uint64_t, const CodeImage*> by_rocm_id_;
  // Where kernels may begin in the code objects that have no load address, by the address's part below a page.
  std::multimap<uint64_t, CodePlace> unplaced_entries_;
};

}  // namespace rackgauge::rgp
