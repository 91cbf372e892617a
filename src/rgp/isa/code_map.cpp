#include "rgp/isa/code_map.h"

#include <elf.h>

namespace rackgauge::rgp {
namespace {

// Loaders put a code object at the start of a page, so a kernel's address keeps its low bits.
constexpr uint64_t kPage = 4096;

// libelf refuses the files that tinygrad assembles, whose header gives little more than where the sections are listed.
std::vector<CodeSection> executable_sections(Bytes elf) {
  std::vector<CodeSection> sections;
  const Bytes table =
      slice(elf, u64(elf, offsetof(Elf64_Ehdr, e_shoff)), u16(elf, offsetof(Elf64_Ehdr, e_shnum)) * sizeof(Elf64_Shdr));
  for (size_t at = 0; holds(table, at, sizeof(Elf64_Shdr)); at += sizeof(Elf64_Shdr)) {
    Elf64_Shdr header{};
    std::memcpy(&header, &table[at], sizeof header);
    const bool is_code = header.sh_type == SHT_PROGBITS && (header.sh_flags & SHF_EXECINSTR) != 0;
    if (is_code && header.sh_size != 0 && holds(elf, header.sh_offset, header.sh_size))
      sections.push_back({gpu_address(header.sh_addr), slice(elf, header.sh_offset, header.sh_size)});
  }
  std::ranges::stable_sort(sections, {}, &CodeSection::address);
  return sections;
}

// Its functions; without symbols, its sections.
std::vector<uint64_t> entries_of(const CodeImage& image) {
  std::vector<uint64_t> entries;
  for (const FunctionSymbol& function : image.symbols->functions) {
    if (entries.empty() || entries.back() != function.address) entries.push_back(function.address);
  }
  for (const CodeSection& section :
       image.symbols->functions.empty() ? std::span(image.sections) : std::span<const CodeSection>())
    entries.push_back(section.address);
  return entries;
}

}  // namespace

const CodeSection* CodeImage::section_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(sections, address, {}, &CodeSection::address);
  if (after == sections.begin()) return nullptr;
  return address - after[-1].address < after[-1].bytes.size() ? &after[-1] : nullptr;
}

CodeSection CodeImage::function_around(const CodeSection& section, uint64_t address) const {
  uint64_t begin = section.address;
  uint64_t end = section.address + section.bytes.size();
  const std::vector<FunctionSymbol>& functions = symbols->functions;
  const auto after = std::ranges::upper_bound(functions, address, {}, &FunctionSymbol::address);
  if (after != functions.end()) end = std::min(end, after->address);
  if (after != functions.begin() && after[-1].address >= begin) {
    begin = after[-1].address;
    // Assemblers leave the size at 0.
    if (const uint64_t size = after[-1].size; size != 0 && size < end - begin) {
      (address - begin < size ? end : begin) = begin + size;
    }
  }
  return {begin, section.bytes.substr(begin - section.address, end - begin)};
}

CodeMap::CodeMap(const Contents& contents) : names_(contents, ignored_) {
  // Of several copies of one code object, the hash leads to the last.
  std::map<Hash, size_t> last_copies;
  for (size_t index = 0; const CodeObject& object : contents.code_objects) {
    if (object.hash) last_copies[*object.hash] = index;
    ++index;
  }
  for (const SymbolResolver::Code& code : names_.code()) {
    const CodeObject& object = contents.code_objects[code.object];
    const CodeImage& image =
        images_[code.object] = {&code, object.elf, object.rocm_id, executable_sections(object.elf)};
    if (object.rocm_id != 0) by_rocm_id_[object.rocm_id] = &image;
    if (code.loaded_at != 0 || (object.hash && last_copies[*object.hash] != code.object)) continue;
    for (const uint64_t entry : entries_of(image))
      unplaced_entries_.emplace(entry % kPage, CodePlace{&image, entry, true});
  }
}

const CodeImage* CodeMap::image_of(const SymbolResolver::Code* code) const {
  return code == nullptr ? nullptr : &images_.at(code->object);
}

std::optional<CodePlace> CodeMap::place_of(uint64_t gpu_address) const {
  const auto [code, address] = names_.code_below(gpu_address);
  if (code == nullptr || image_of(code)->section_at(address) == nullptr) return std::nullopt;
  return CodePlace{image_of(code), address};
}

std::variant<CodePlace, Stop> CodeMap::entry_of(const EngineEvent& dispatch) const {
  const std::optional<CodePlace> loaded = place_of(dispatch.address);
  const CodeImage* const bound = image_of(names_.code_of_pipeline(dispatch.id.pipeline));
  if (loaded && (bound == nullptr || bound == loaded->image)) return *loaded;
  if (bound != nullptr) return entry_in(*bound, gpu_address(dispatch.address));
  if (const auto named = by_rocm_id_.find(dispatch.load.id); named != by_rocm_id_.end())
    return CodePlace{named->second, dispatch.address - dispatch.load.address};
  // A damaged code object has no section to hold the address.
  if (const auto [code, address] = names_.code_below(dispatch.address);
      code != nullptr && image_of(code)->sections.empty())
    return Stop{Obstacle::kDamagedCode, address};
  return assume_entry(dispatch);
}

// The code object is certain, but its load address may be missing, or be that of another of its copies.
std::variant<CodePlace, Stop> CodeMap::entry_in(const CodeImage& image, uint64_t address) const {
  const uint64_t loaded_at = image.symbols->loaded_at;
  if (loaded_at != 0 && image.section_at(address - loaded_at) != nullptr) return CodePlace{&image, address - loaded_at};
  std::vector<uint64_t> entries = entries_of(image);
  if (entries.empty()) return Stop{Obstacle::kDamagedCode};
  if (entries.size() > 1) std::erase_if(entries, [&](uint64_t entry) { return (entry - address) % kPage != 0; });
  if (entries.size() != 1 || (address == 0 && image.symbols->functions.size() > 1))
    return Stop{Obstacle::kAmbiguousCode, address};
  return CodePlace{&image, entries.front()};
}

std::variant<CodePlace, Stop> CodeMap::assume_entry(const EngineEvent& dispatch) const {
  const uint64_t address = gpu_address(dispatch.address);
  // Without an address, only a lone kernel can be assumed. The same goes for Mesa's relocatable code objects, whose
  // code may be put anywhere.
  const bool is_relocatable = unplaced_entries_.size() == 1 &&
                              u16(unplaced_entries_.begin()->second.image->elf, offsetof(Elf64_Ehdr, e_type)) == ET_REL;
  const auto [first, last] = address == 0 || is_relocatable
                                 ? std::pair(unplaced_entries_.begin(), unplaced_entries_.end())
                                 : unplaced_entries_.equal_range(address % kPage);
  std::optional<CodePlace> found;
  for (const auto& [low_bits, place] : std::ranges::subrange(first, last)) {
    // ROCm's markers give the load address, and an id that the code object's name may have contradicted.
    if (dispatch.load.id != 0 && (place.image->rocm_id != 0 || place.address != address - dispatch.load.address))
      continue;
    if (found) return Stop{Obstacle::kAmbiguousCode, address};
    found = place;
  }
  if (found) return *found;
  return Stop{Obstacle::kNoCode, address};
}

}  // namespace rackgauge::rgp
