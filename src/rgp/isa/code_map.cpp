#include "rgp/isa/code_map.h"

#include "rgp/isa/elf_sections.h"

namespace rackgauge::rgp {
namespace {

// Loaders put a code object at the start of a page, so a kernel's address keeps its low bits.
constexpr uint64_t kPage = 4096;

std::vector<CodeSection> executable_sections(Bytes elf) {
  std::vector<CodeSection> sections;
  for (const ElfSection& section : sections_of(elf)) {
    if (section.is_code() && !section.bytes.empty())
      sections.push_back({gpu_address(section.header.sh_addr), section.bytes});
  }
  std::ranges::stable_sort(sections, {}, &CodeSection::address);
  return sections;
}

// Mesa's are, and their code may be put anywhere.
bool is_relocatable(const CodeImage& image) { return u16(image.elf, offsetof(Elf64_Ehdr, e_type)) == ET_REL; }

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
  if (bound != nullptr && bound->symbols->loaded_at != 0) {
    const uint64_t address = gpu_address(dispatch.address) - bound->symbols->loaded_at;
    if (bound->section_at(address) != nullptr) return CodePlace{bound, address};
  }
  // A driver may launch code of its own without binding it, so the address outweighs the pipeline.
  if (loaded) return *loaded;
  if (bound != nullptr) return entry_in(*bound, gpu_address(dispatch.address));
  if (const auto named = by_rocm_id_.find(dispatch.load.id); named != by_rocm_id_.end())
    return CodePlace{named->second, dispatch.address - dispatch.load.address};
  // A damaged code object has no section to hold the address.
  if (const auto [code, address] = names_.code_below(dispatch.address);
      code != nullptr && image_of(code)->sections.empty())
    return Stop{Obstacle::kDamagedCode, address};
  return assume_entry(dispatch);
}

// For a pipeline's code object that no load address leads to. It is only assumed if the address speaks against it.
std::variant<CodePlace, Stop> CodeMap::entry_in(const CodeImage& image, uint64_t address) {
  std::vector<uint64_t> entries = entries_of(image);
  if (entries.empty()) return Stop{Obstacle::kDamagedCode};
  if (entries.size() > 1) std::erase_if(entries, [&](uint64_t entry) { return (entry - address) % kPage != 0; });
  if (entries.size() != 1 || (address == 0 && image.symbols->functions.size() > 1))
    return Stop{Obstacle::kAmbiguousCode, address};
  const bool fits =
      image.symbols->loaded_at == 0 && (is_relocatable(image) || (entries.front() - address) % kPage == 0);
  return CodePlace{&image, entries.front(), address != 0 && !fits};
}

std::variant<CodePlace, Stop> CodeMap::assume_entry(const EngineEvent& dispatch) const {
  const uint64_t address = gpu_address(dispatch.address);
  // Without an address to go by, only a lone kernel can be assumed.
  const bool is_anywhere =
      address == 0 || (unplaced_entries_.size() == 1 && is_relocatable(*unplaced_entries_.begin()->second.image));
  const auto [first, last] = is_anywhere ? std::pair(unplaced_entries_.begin(), unplaced_entries_.end())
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
