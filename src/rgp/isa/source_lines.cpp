#include "rgp/isa/source_lines.h"

#include <fmt/format.h>

#include <map>
#include <memory>

#include "base/error.h"
#include "base/libdw.h"
#include "rgp/isa/elf_sections.h"
#include "rgp/limits.h"

namespace rackgauge::rgp {
namespace {

struct LibdwLines : Libdw {
  decltype(&elf_memory) begin_elf = library.require("elf_memory");
  decltype(&dwarf_next_lines) next_table = library.require("dwarf_next_lines");
  decltype(&dwarf_onesrcline) row = library.require("dwarf_onesrcline");
  decltype(&dwarf_lineaddr) address = library.require("dwarf_lineaddr");
  decltype(&dwarf_lineno) line = library.require("dwarf_lineno");
  decltype(&dwarf_linesrc) file = library.require("dwarf_linesrc");
  decltype(&dwarf_lineendsequence) ends_sequence = library.require("dwarf_lineendsequence");
};

// Whether it has a line table. libdw unpacks all debugging sections at once, and takes over 100 bytes for a row that
// may be one byte long, so this throws if they are out of all proportion to the code.
bool has_line_table(Bytes elf) {
  uint64_t code_bytes = 0;
  uint64_t line_bytes = 0;
  uint64_t unpacked_bytes = 0;
  for (const auto& section : sections_of(elf)) {
    uint64_t size = section.bytes.size();
    if ((section.header.sh_flags & SHF_COMPRESSED) != 0) size = u64(section.bytes, offsetof(Elf64_Chdr, ch_size));
    if (section.name.starts_with(".zdebug")) size = be64toh(u64(section.bytes, sizeof "ZLIB" - 1));
    size = std::min(size, uint64_t{1} << 40);
    if (section.is_code()) code_bytes += section.bytes.size();
    if (section.name.ends_with("debug_line")) line_bytes += size;
    unpacked_bytes += size;
  }
  if (line_bytes == 0) return false;
  if (line_bytes > kMiB + limits::kMaxLineTablePerCode * std::min<uint64_t>(code_bytes, elf.size()) ||
      unpacked_bytes > kMiB + limits::kMaxUnpackedPerFile * elf.size()) {
    throw Error("a code object's DWARF is far too large for its code", "build it with -gline-tables-only");
  }
  return true;
}

}  // namespace

SourceLines::SourceLines(Bytes elf) {
  // The addresses in a relocatable file's table are not yet filled in.
  if (u16(elf, offsetof(Elf64_Ehdr, e_type)) == ET_REL || !has_line_table(elf)) return;
  const LibdwLines libdw;
  libdw.version(EV_CURRENT);
  // libelf wants memory that is aligned, and that it may write to.
  std::string image(elf);
  const std::unique_ptr<Elf, int (*)(Elf*)> file(libdw.begin_elf(image.data(), image.size()), libdw.end_elf);
  const std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf(libdw.begin_dwarf(file.get(), DWARF_C_READ, nullptr),
                                                      libdw.end_dwarf);
  std::map<const char*, size_t> file_numbers;
  Dwarf_CU* unit = nullptr;
  Dwarf_Lines* table = nullptr;
  size_t count = 0;
  for (Dwarf_Off at = 0; libdw.next_table(dwarf.get(), at, &at, &unit, nullptr, nullptr, &table, &count) == 0;) {
    for (size_t index = 0; index < count; ++index) {
      Dwarf_Line* const entry = libdw.row(table, index);
      const char* const name = libdw.file(entry, nullptr, nullptr);
      Row row;
      bool is_end = false;
      libdw.address(entry, &row.address);
      libdw.ends_sequence(entry, &is_end);
      if (name != nullptr && !is_end) {
        libdw.line(entry, &row.line);
        row.file = file_numbers.try_emplace(name, files_.size()).first->second;
        if (row.file == files_.size()) files_.emplace_back(name, strnlen(name, limits::kMaxName));
      }
      rows_.push_back(row);
    }
  }
  // Of the rows for one address the last counts, and a sequence may begin where another ends.
  std::ranges::stable_sort(rows_, {}, [](const Row& row) { return std::pair(row.address, row.line != 0); });
}

std::string SourceLines::at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(rows_, address, {}, &Row::address);
  if (after == rows_.begin() || after[-1].line <= 0) return {};
  return fmt::format("{}:{}", files_[after[-1].file], after[-1].line);
}

}  // namespace rackgauge::rgp
