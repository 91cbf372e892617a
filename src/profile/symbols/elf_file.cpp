#include "profile/symbols/elf_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <gelf.h>

#include <cstring>
#include <span>

namespace rackgauge::profile {

Fd open_regular_file(const std::filesystem::path& path, int more_flags) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return {};
  return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | more_flags));
}

ElfFile::ElfFile(const Fd& file) : elf_(nullptr, elf_end) {
  elf_version(EV_CURRENT);
  elf_.reset(elf_begin(file.get(), ELF_C_READ, nullptr));
  GElf_Phdr header{};
  for (int index = 0; gelf_getphdr(elf_.get(), index, &header) != nullptr; ++index) {
    if (header.p_type == PT_LOAD) segments_.push_back({header.p_offset, header.p_filesz, header.p_vaddr});
  }
}

std::optional<uint64_t> ElfFile::address_of(uint64_t file_offset) const {
  for (const Segment& segment : segments_) {
    if (file_offset - segment.file_offset < segment.size) return file_offset - segment.file_offset + segment.address;
  }
  return std::nullopt;
}

Elf_Scn* ElfFile::section_named(std::string_view name) const {
  size_t names = 0;
  if (elf_getshdrstrndx(elf_.get(), &names) != 0) return nullptr;
  for (Elf_Scn* section = elf_nextscn(elf_.get(), nullptr); section != nullptr;
       section = elf_nextscn(elf_.get(), section)) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    const char* own_name = elf_strptr(elf_.get(), names, header.sh_name);
    if (own_name != nullptr && own_name == name) return section;
  }
  return nullptr;
}

Elf_Data* ElfFile::data_of(std::string_view section_name) const {
  Elf_Data* data = elf_getdata(section_named(section_name), nullptr);
  return data != nullptr && data->d_buf != nullptr ? data : nullptr;
}

std::string ElfFile::build_id() const {
  Elf_Data* data = data_of(".note.gnu.build-id");
  GElf_Nhdr note{};
  size_t name = 0;
  size_t bits = 0;
  if (data == nullptr || gelf_getnote(data, 0, &note, &name, &bits) == 0) return "";
  return fmt::format("{:02x}",
                     fmt::join(std::span(static_cast<const uint8_t*>(data->d_buf) + bits, note.n_descsz), ""));
}

std::string ElfFile::debug_link() const {
  const Elf_Data* data = data_of(".gnu_debuglink");
  if (data == nullptr) return "";
  const auto* name = static_cast<const char*>(data->d_buf);
  return {name, strnlen(name, data->d_size)};
}

SymbolTable ElfFile::functions(std::string_view section_name) const {
  SymbolTable table;
  Elf_Data* data = data_of(section_name);
  GElf_Shdr header{};
  if (data == nullptr || gelf_getshdr(section_named(section_name), &header) == nullptr) return table;
  GElf_Sym symbol{};
  for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
    const unsigned type = GELF_ST_TYPE(symbol.st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF) continue;
    const char* text = elf_strptr(elf_.get(), header.sh_link, symbol.st_name);
    GElf_Shdr home{};
    if (text == nullptr || gelf_getshdr(elf_getscn(elf_.get(), symbol.st_shndx), &home) == nullptr) continue;
    // Assembly often gives no size. Such a function ends with its section at the latest, or _init would own the PLT.
    const uint64_t size = symbol.st_size != 0 ? symbol.st_size : home.sh_addr + home.sh_size - symbol.st_value;
    const std::string_view name = text;
    table.add(symbol.st_value, size, name.substr(0, name.find('@')), GELF_ST_BIND(symbol.st_info) != STB_LOCAL);
  }
  table.sort();
  return table;
}

}  // namespace rackgauge::profile
