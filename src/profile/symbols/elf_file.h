// What a profile needs of an ELF file, read by libelf. A damaged file, or one that is no ELF, has none of it.
#pragma once

#include <libelf.h>

#include <filesystem>
#include <memory>
#include <optional>

#include "base/fd.h"
#include "profile/symbols/symbol_table.h"

namespace rackgauge::profile {

// Invalid unless it is a regular file, since a profiled program could name a pipe or a device.
Fd open_regular_file(const std::filesystem::path& path, int more_flags = 0);

class ElfFile {
 public:
  // `file` must outlive this.
  explicit ElfFile(const Fd& file);

  // The address that the file's own tables give to the byte at that offset.
  std::optional<uint64_t> address_of(uint64_t file_offset) const;
  // In hexadecimal; empty if it has none.
  std::string build_id() const;
  // The name of the separate debug file, from .gnu_debuglink; empty if it has none.
  std::string debug_link() const;
  bool has_section(std::string_view name) const { return section_named(name) != nullptr; }
  // The functions of .symtab or of .dynsym.
  SymbolTable functions(std::string_view section_name) const;

 private:
  struct Segment {
    uint64_t file_offset;
    uint64_t size;
    uint64_t address;
  };

  Elf_Scn* section_named(std::string_view name) const;
  Elf_Data* data_of(std::string_view section_name) const;

  std::unique_ptr<Elf, decltype(&elf_end)> elf_;
  std::vector<Segment> segments_;
};

}  // namespace rackgauge::profile
