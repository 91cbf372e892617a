#include "profile/symbols/object_file.h"

namespace rackgauge::profile {

// In the places where GDB looks. Only an equal build id proves that a debug file is of this very build.
SymbolTable ObjectFile::symbols_of_debug_file(const ElfFile& elf) const {
  const std::string build_id = elf.build_id();
  if (build_id.empty()) return {};
  const std::filesystem::path debug = "usr/lib/debug";
  const std::filesystem::path folder = std::filesystem::path(path_).parent_path().relative_path();
  const std::filesystem::path link = std::filesystem::path(elf.debug_link()).filename();
  const std::filesystem::path by_id = debug / ".build-id" / build_id.substr(0, 2) / (build_id.substr(2) + ".debug");
  for (const std::filesystem::path& place : {by_id, folder / link, folder / ".debug" / link, debug / folder / link}) {
    for (const std::filesystem::path& root : {root_, std::filesystem::path("/")}) {
      const Fd file = open_regular_file(root / place);
      if (const ElfFile debug_file(file); debug_file.build_id() == build_id) return debug_file.functions(".symtab");
    }
  }
  return {};
}

void ObjectFile::load(StackTable& table) {
  if (!file_.valid()) {
    object_ = table.object({.path = path_, .problem = "the file is deleted, replaced or unreadable"});
    return;
  }
  const ElfFile& elf = elf_.emplace(file_);
  ProfileResult::Object object{.path = path_, .build_id = elf.build_id()};
  symbols_ = elf.functions(".symtab");
  if (symbols_.empty()) symbols_ = symbols_of_debug_file(elf);
  if (symbols_.empty()) {
    symbols_ = elf.functions(".dynsym");
    object.problem = "the file is stripped, and has no debug file here";
  }
  object_ = table.object(object);
  call_frames_.emplace(file_, elf.has_section(".debug_frame") || elf.has_section(".zdebug_frame"));
}

CodeSite ObjectFile::site(uint64_t file_offset, StackTable& table) {
  const auto [entry, is_new] = sites_.try_emplace(file_offset);
  if (!is_new) return entry->second;
  if (!object_) load(table);
  const std::optional<uint64_t> address = elf_ ? elf_->address_of(file_offset) : std::nullopt;
  return entry->second = {table.function(object_, address ? symbols_.find(*address) : "", FrameKind::kUser),
                          address && call_frames_ ? call_frames_->rule_at(*address) : nullptr};
}

}  // namespace rackgauge::profile
