// The section table of a code object. libelf refuses the files that tinygrad assembles, whose header gives little more
// than where that table is.
#pragma once

#include <elf.h>

#include <vector>

#include "rgp/bytes.h"

namespace rackgauge::rgp {

struct ElfSection {
  Elf64_Shdr header{};
  std::string_view name;
  Bytes bytes;  // Empty if the file does not hold them all.

  bool is_code() const { return header.sh_type == SHT_PROGBITS && (header.sh_flags & SHF_EXECINSTR) != 0; }
};

inline std::vector<ElfSection> sections_of(Bytes elf) {
  constexpr size_t kLongestName = 64;
  const Bytes table =
      slice(elf, u64(elf, offsetof(Elf64_Ehdr, e_shoff)), u16(elf, offsetof(Elf64_Ehdr, e_shnum)) * sizeof(Elf64_Shdr));
  std::vector<ElfSection> sections(table.size() / sizeof(Elf64_Shdr));
  for (size_t index = 0; ElfSection & section : sections) {
    std::memcpy(&section.header, &table[sizeof(Elf64_Shdr) * index++], sizeof(Elf64_Shdr));
    if (holds(elf, section.header.sh_offset, section.header.sh_size))
      section.bytes = slice(elf, section.header.sh_offset, section.header.sh_size);
  }
  if (const size_t names = u16(elf, offsetof(Elf64_Ehdr, e_shstrndx)); names < sections.size()) {
    for (ElfSection& section : sections)
      section.name = text_at(sections[names].bytes, section.header.sh_name, kLongestName);
  }
  return sections;
}

}  // namespace rackgauge::rgp
