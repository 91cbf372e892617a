#include "rgp/isa/functions.h"

#include <elf.h>

#include "base/text.h"
#include "rgp/limits.h"

namespace rackgauge::rgp {
namespace {

const InstructionSet* declared_set(const CodeImage& image) {
  const auto machine = static_cast<char>(u8(image.elf, offsetof(Elf64_Ehdr, e_flags)));
  const auto* const found = std::ranges::find_if(kInstructionSets, [&](const InstructionSet& set) {
    return set.machines.find(machine) != std::string_view::npos;
  });
  return found == kInstructionSets.end() ? nullptr : found;
}

// Null unless an instruction of the function begins there.
const Line* find_line(const Function& function, uint64_t address) {
  const auto found = std::ranges::lower_bound(function.lines, address, {}, &Line::address);
  if (found >= function.lines.end() - 1 || found->address != address) return nullptr;
  return found->behaviour.role == Role::kSilent ? found->next : &*found;
}

void link_lines(Function& function) {
  const Line* next = &function.lines.back();
  for (auto line = function.lines.rbegin(); line != function.lines.rend(); ++line) {
    line->function = &function;
    line->next = next;
    if (line->behaviour.role != Role::kSilent) next = &*line;
  }
  for (Line& line : function.lines) {
    if (line.behaviour.role == Role::kBranch) line.target = find_line(function, branch_target(line));
  }
}

}  // namespace

uint64_t branch_target(const Line& branch) {
  const std::string_view last_operand = slice(branch.text, branch.text.rfind(' ') + 1);
  const auto words = static_cast<int16_t>(parse_number<int>(last_operand).value_or(0));
  return branch.address + sizeof(uint32_t) * (int64_t{words} + 1);
}

// A code object's word cannot be trusted: Mesa writes one processor for a whole generation, and tinygrad none.
std::vector<const InstructionSet*> FunctionCache::sets_to_try(const CodeImage& image, Generation generation) {
  std::vector<const InstructionSet*> sets;
  const auto add = [&](const InstructionSet* set) {
    if (set != nullptr && set->generation == generation && std::ranges::count(sets, set) == 0 &&
        disassembler_.knows(*set))
      sets.push_back(set);
  };
  add(declared_set(image));
  for (const InstructionSet& set : kInstructionSets) add(&set);
  return sets;
}

std::variant<Function, Obstacle> FunctionCache::disassemble(const CodeImage& image, const CodeSection& code,
                                                            Generation generation, bool is_wave64) {
  if (code.bytes.size() > limits::kMaxFunctionBytes || bytes_ + code.bytes.size() > limits::kMaxDisassembledBytes)
    return Obstacle::kLimit;
  bytes_ += code.bytes.size();
  const std::vector<const InstructionSet*> sets = sets_to_try(image, generation);
  if (sets.empty()) {
    failure_ = fmt::format("this libLLVM is too old for {}", name_of(kGenerations, generation));
    return Obstacle::kNoDisassembler;
  }
  // The first set that knows every word is taken, or else the first that gives anything.
  Function function{.image = &image};
  std::vector<Disassembled> instructions;
  for (const InstructionSet* set : sets) {
    std::optional<std::vector<Disassembled>> tried = disassembler_.disassemble(*set, is_wave64, code.bytes);
    const bool is_whole = tried && std::ranges::none_of(*tried, &std::string::empty, &Disassembled::text);
    if (!is_whole && (!tried || function.set != nullptr)) continue;
    function.set = set;
    instructions = std::move(*tried);
    if (is_whole) break;
  }
  if (function.set == nullptr) return Obstacle::kDamagedCode;
  const InstructionSet* const declared = declared_set(image);
  function.set_is_assumed = function.set != declared;
  function.is_for_other_gpu = declared != nullptr && declared->generation != generation;

  function.lines.reserve(instructions.size() + 1);
  uint64_t address = code.address;
  for (auto& [size, text] : instructions) {
    const Behaviour behaviour = behaviour_of(text, generation);
    if (text.empty()) text = fmt::format(".long {:#010x}", u32(code.bytes, address - code.address));
    function.lines.push_back({.behaviour = behaviour, .id = next_id_++, .address = address, .text = std::move(text)});
    address += size;
  }
  function.lines.push_back({.behaviour = {.role = Role::kBeyond}, .id = next_id_++, .address = address});
  return function;
}

std::variant<const Line*, Stop> FunctionCache::line_at(const CodePlace& place, Generation generation, bool is_wave64) {
  const CodeSection* const section = place.image->section_at(place.address);
  if (section == nullptr) return Stop{Obstacle::kDamagedCode, place.address};
  const CodeSection code = place.image->function_around(*section, place.address);
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] =
      functions_.try_emplace({place.image, code.address, generation}, Obstacle::kNoDisassembler);
  if (is_new && !disassembler_is_missing_) {
    try {
      entry->second = disassemble(*place.image, code, generation, is_wave64);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInterrupted) throw;
      disassembler_is_missing_ = true;
      failure_ = error.what();
    }
    if (auto* const function = std::get_if<Function>(&entry->second)) link_lines(*function);
  }
  if (const auto* const obstacle = std::get_if<Obstacle>(&entry->second)) return Stop{*obstacle, place.address};
  if (const Line* const line = find_line(std::get<Function>(entry->second), place.address)) return line;
  return Stop{Obstacle::kMismatch, place.address};
}

}  // namespace rackgauge::rgp
