#include "rgp/symbols.h"

#include <gelf.h>
#include <md5.h>

#include <memory>
#include <msgpack/null_visitor.hpp>
#include <msgpack/unpack.hpp>

#include "rgp/limits.h"
#include "rgp/progress.h"

namespace rackgauge::rgp {
namespace {

constexpr uint32_t kMetadataNote = 32;
constexpr size_t kMostNoteSections = 8;
constexpr size_t kMostPadding = 3;
constexpr const char* kExtractCode =
    "name a code object, such as a .hsaco or .co file; 'llvm-objdump --offloading' extracts them from a HIP program, "
    "and 'clang-offload-bundler --unbundle' from a bundle";

// Visits the metadata without building it, so that no count in it sizes an allocation.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): msgpack's visitors work that way.
class HashFinder : public msgpack::null_visitor {
 public:
  bool visit_str(const char* text, uint32_t size) {
    is_next_ = std::string_view(text, size) == ".internal_pipeline_hash";
    found_ = 0;
    return true;
  }

  // Returning false ends the visit.
  bool visit_positive_integer(uint64_t value) {
    if (is_next_) hash_[found_++] = value;
    return found_ < hash_.size();
  }

  bool start_array(uint32_t) { return ++depth_ < kDeepest; }
  bool start_map(uint32_t) { return ++depth_ < kDeepest; }
  bool end_array() { return --depth_ >= 0; }
  bool end_map() { return --depth_ >= 0; }

  std::optional<Hash> hash() const { return found_ == hash_.size() ? std::optional(hash_) : std::nullopt; }

 private:
  static constexpr int kDeepest = 32;

  Hash hash_{};
  size_t found_ = 0;
  int depth_ = 0;
  bool is_next_ = false;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

std::optional<Hash> hash_in_notes(Elf_Scn* section) {
  Elf_Data* data = elf_getdata(section, nullptr);
  if (data == nullptr) return std::nullopt;
  GElf_Nhdr note{};
  size_t name_at = 0;
  size_t text_at = 0;
  for (size_t at = 0; (at = gelf_getnote(data, at, &note, &name_at, &text_at)) != 0;) {
    if (note.n_type != kMetadataNote) continue;
    HashFinder finder;
    msgpack::parse(static_cast<const char*>(data->d_buf) + text_at, note.n_descsz, finder);
    if (finder.hash()) return finder.hash();
  }
  return std::nullopt;
}

std::vector<Hash> hashes_of_file(Bytes elf) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(elf.data());
  size_t size = elf.size();
  while (elf.size() - size < kMostPadding && elf[size - 1] == '\0') --size;
  MD5_CTX context;
  MD5Init(&context);
  MD5Update(&context, bytes, size);
  std::vector<Hash> hashes;
  for (size_t padding = elf.size() - size + 1; padding-- > 0;) {
    MD5_CTX whole = context;
    std::array<uint8_t, MD5_DIGEST_LENGTH> digest{};
    MD5Update(&whole, bytes + size, padding);
    MD5Final(digest.data(), &whole);
    const uint64_t half = std::bit_cast<Hash>(digest).front();
    hashes.push_back({half, half});
  }
  return hashes;
}

std::vector<FunctionSymbol> functions_in(Elf* file, Elf_Scn* table, Bytes elf) {
  std::vector<FunctionSymbol> functions;
  GElf_Shdr header{};
  GElf_Shdr names{};
  Elf_Data* data = elf_getdata(table, nullptr);
  if (data == nullptr || gelf_getshdr(table, &header) == nullptr ||
      gelf_getshdr(elf_getscn(file, header.sh_link), &names) == nullptr) {
    return functions;
  }
  GElf_Sym symbol{};
  for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    functions.push_back({symbol.st_value, symbol.st_size,
                         text_at(slice(elf, names.sh_offset, names.sh_size), symbol.st_name, limits::kMaxName)});
  }
  std::ranges::stable_sort(functions, {}, &FunctionSymbol::address);
  return functions;
}

}  // namespace

std::optional<Symbols> read_symbols(Bytes elf) {
  if (!elf.starts_with(ELFMAG)) return std::nullopt;
  [[maybe_unused]] static const unsigned kVersion = elf_version(EV_CURRENT);
  // libelf wants memory that is aligned, and that it may write to.
  std::string image(elf);
  const std::unique_ptr<Elf, int (*)(Elf*)> file(elf_memory(image.data(), image.size()), elf_end);
  // The files that tinygrad assembles have little more of a header than its magic, and no symbols.
  if (elf_kind(file.get()) != ELF_K_ELF) return Symbols{{}, hashes_of_file(elf)};

  Elf_Scn* table = nullptr;
  std::optional<Hash> hash;
  size_t note_sections = 0;
  GElf_Shdr header{};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.get(), section)) != nullptr;) {
    if (gelf_getshdr(section, &header) == nullptr) return std::nullopt;
    if (header.sh_type == SHT_SYMTAB || (header.sh_type == SHT_DYNSYM && table == nullptr)) table = section;
    if (header.sh_type == SHT_NOTE && !hash && ++note_sections <= kMostNoteSections) hash = hash_in_notes(section);
  }
  return Symbols{functions_in(file.get(), table, elf), hash ? std::vector{*hash} : hashes_of_file(elf)};
}

Symbols require_symbols(Bytes elf) {
  std::optional<Symbols> symbols = read_symbols(elf);
  if (!symbols) throw Error("the file is not an ELF file", kExtractCode);
  return std::move(*symbols);
}

void add_code_object(Contents& contents, Bytes elf, uint64_t load_address, uint64_t rocm_id) {
  const Hash hash = require_symbols(elf).hashes.front();
  // tinygrad leaves the machine at 0.
  if (const uint16_t machine = u16(elf, offsetof(Elf64_Ehdr, e_machine)); machine != EM_AMDGPU && machine != EM_NONE)
    throw Error("the file is not code for an AMD GPU", kExtractCode);
  contents.code_objects.push_back({.elf = elf, .hash = hash, .rocm_id = rocm_id});
  contents.loads.push_back({load_address, hash});
  contents.pipelines.push_back({hash[0], hash});
}

const FunctionSymbol* SymbolResolver::Code::function_at(uint64_t offset) const {
  const auto after = std::ranges::upper_bound(functions, offset, {}, &FunctionSymbol::address);
  if (after == functions.begin()) return nullptr;
  const FunctionSymbol& function = after[-1];
  return offset - function.address < std::max<uint64_t>(function.size, 1) ? &function : nullptr;
}

SymbolResolver::SymbolResolver(const Contents& contents, Problems& problems) {
  for (const CodeObject& object : contents.code_objects) {
    stop_if_interrupted();
    if (std::optional<Symbols> symbols = read_symbols(object.elf)) {
      Code& code = code_.emplace_back(
          Code{static_cast<size_t>(&object - contents.code_objects.data()), std::move(symbols->functions)});
      if (object.hash) symbols->hashes = {*object.hash};
      for (const Hash& hash : symbols->hashes) code_by_hash_[hash] = &code;
    } else {
      problems.add(rules::kCodeObject, object.offset,
                   fmt::format("a code object of {} bytes is not an ELF file", object.elf.size()));
    }
  }
  // Mesa's loader events repeat one half of the hash.
  const auto find_code = [&](const Hash& hash) -> Code* {
    auto found = code_by_hash_.find(hash);
    if (found == code_by_hash_.end()) found = code_by_hash_.lower_bound({hash[0], 0});
    return found != code_by_hash_.end() && found->first[0] == hash[0] ? found->second : nullptr;
  };
  for (const LoaderEvent& load : contents.loads) {
    Code* code = find_code(load.hash);
    if (code == nullptr || gpu_address(load.address) == 0) continue;
    code->loaded_at = gpu_address(load.address);
    // If several code objects were loaded at one address, that address cannot identify any of them.
    const Code*& occupant = code_by_address_.try_emplace(code->loaded_at, code).first->second;
    if (occupant != code) occupant = nullptr;
  }
  const std::map<Hash, Hash> code_hashes(contents.code_of_pipelines.begin(), contents.code_of_pipelines.end());
  for (const Pipeline& pipeline : contents.pipelines) {
    const auto other = code_hashes.find(pipeline.hash);
    pipelines_[pipeline.api_hash] = {pipeline.name,
                                     find_code(other == code_hashes.end() ? pipeline.hash : other->second)};
  }
}

std::string_view SymbolResolver::find(uint64_t api_hash, uint64_t address) const {
  const auto [loaded, offset] = code_below(address);
  const FunctionSymbol* const at_address = loaded != nullptr ? loaded->function_at(offset) : nullptr;
  if (const auto pipeline = pipelines_.find(api_hash); api_hash != 0 && pipeline != pipelines_.end()) {
    const auto& [name, code] = pipeline->second;
    const FunctionSymbol* const own =
        code != nullptr ? code->function_at(gpu_address(address) - code->loaded_at) : nullptr;
    // A driver may launch code of its own without binding it, so the address outweighs the pipeline.
    if (code != nullptr && code != loaded && own == nullptr && at_address != nullptr) return at_address->name;
    if (!name.empty()) return name;
    if (code != nullptr && !code->functions.empty()) return (own != nullptr ? *own : code->functions.front()).name;
  }
  return at_address != nullptr ? at_address->name : std::string_view();
}

const SymbolResolver::Code* SymbolResolver::code_of_pipeline(uint64_t api_hash) const {
  const auto pipeline = pipelines_.find(api_hash);
  return api_hash != 0 && pipeline != pipelines_.end() ? pipeline->second.second : nullptr;
}

std::pair<const SymbolResolver::Code*, uint64_t> SymbolResolver::code_below(uint64_t address) const {
  const auto after = code_by_address_.upper_bound(gpu_address(address));
  if (after == code_by_address_.begin()) return {};
  const auto& [loaded_at, code] = *std::prev(after);
  return {code, gpu_address(address) - loaded_at};
}

}  // namespace rackgauge::rgp
