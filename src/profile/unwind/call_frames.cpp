#include "profile/unwind/call_frames.h"

#include <dwarf.h>

#include <variant>

#include "base/libdw.h"

namespace rackgauge::profile {

struct LibdwFrames : Libdw {
  decltype(&elf_begin) begin_elf = library.require("elf_begin");
  decltype(&dwarf_getcfi_elf) begin_eh_frame = library.require("dwarf_getcfi_elf");
  decltype(&dwarf_cfi_end) end_eh_frame = library.require("dwarf_cfi_end");
  decltype(&dwarf_getcfi) debug_frame = library.require("dwarf_getcfi");
  decltype(&dwarf_cfi_addrframe) frame_at = library.require("dwarf_cfi_addrframe");
  decltype(&dwarf_frame_info) frame_info = library.require("dwarf_frame_info");
  decltype(&dwarf_frame_cfa) frame_cfa = library.require("dwarf_frame_cfa");
  decltype(&dwarf_frame_register) frame_register = library.require("dwarf_frame_register");
};

namespace {

const std::variant<LibdwFrames, Error>& loaded_libdw() {
  static const auto loaded = []() -> std::variant<LibdwFrames, Error> {
    try {
      return LibdwFrames();
    } catch (const Error& error) {
      return error;
    }
  }();
  return loaded;
}

std::vector<Operation> copy_of(const Dwarf_Op* operations, size_t count) {
  std::vector<Operation> copy;
  for (const Dwarf_Op& one : std::span(operations, count)) copy.push_back({one.atom, one.number, one.number2});
  return copy;
}

// What gives the caller's value of a register: empty if it has none, and nothing if the frame left it alone.
std::optional<Expression> callers_register(const LibdwFrames& libdw, Dwarf_Frame* frame, int number) {
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (libdw.frame_register(frame, number, room.data(), &operations, &count) != 0 || operations == nullptr)
    return std::nullopt;
  // libdw describes a location: a value, a register, or else an address.
  std::vector<Operation> expression = copy_of(operations, count);
  if (expression.empty()) return Expression();
  if (expression.back().code == DW_OP_stack_value) {
    expression.pop_back();
  } else if (expression.back().code == DW_OP_regx) {
    expression.back().code = DW_OP_bregx;
  } else {
    expression.push_back({DW_OP_deref});
  }
  return Expression(std::move(expression));
}

std::optional<FrameRule> read_rule(const LibdwFrames& libdw, Dwarf_CFI* table, uint64_t address) {
  Dwarf_Frame* frame = nullptr;
  if (table == nullptr || libdw.frame_at(table, address, &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(frame, std::free);
  FrameRule rule;
  const int return_column = libdw.frame_info(frame, nullptr, nullptr, &rule.is_signal);
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (return_column < 0 || libdw.frame_cfa(frame, &operations, &count) != 0) return std::nullopt;
  rule.cfa = Expression(copy_of(operations, count));
  rule.return_address = callers_register(libdw, frame, return_column)
                            .value_or(Expression({{DW_OP_bregx, static_cast<uint64_t>(return_column)}}));
  for (unsigned number = 0; number < Registers::kCount; ++number) {
    if (number == kProgramCounter) continue;
    // libdw calls x86's rbx undefined where a frame does not mention it, so undefined is taken as unchanged.
    std::optional<Expression> saved = callers_register(libdw, frame, static_cast<int>(number));
    if (saved && !saved->empty()) rule.saved.emplace_back(number, std::move(*saved));
  }
  return rule;
}

}  // namespace

std::optional<Error> libdw_problem() {
  const Error* error = std::get_if<Error>(&loaded_libdw());
  return error != nullptr ? std::optional(*error) : std::nullopt;
}

struct CallFrames::Handles {
  const LibdwFrames& libdw;
  std::unique_ptr<Elf, decltype(&elf_end)> elf{nullptr, libdw.end_elf};
  std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> eh_frame{nullptr, libdw.end_eh_frame};
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf{nullptr, libdw.end_dwarf};
};

CallFrames::CallFrames(const Fd& file, bool has_debug_frame) : has_unread_debug_frame_(has_debug_frame) {
  const LibdwFrames* libdw = std::get_if<LibdwFrames>(&loaded_libdw());
  if (libdw == nullptr) return;
  libdw->version(EV_CURRENT);
  handles_ = std::make_unique<Handles>(Handles{*libdw});
  // Read, not mapped: a file that is overwritten meanwhile must not end the profile with SIGBUS.
  handles_->elf.reset(libdw->begin_elf(file.get(), ELF_C_READ, nullptr));
  if (handles_->elf) handles_->eh_frame.reset(libdw->begin_eh_frame(handles_->elf.get()));
}

CallFrames::~CallFrames() = default;

const FrameRule* CallFrames::rule_at(uint64_t address) {
  if (!handles_ || !handles_->elf) return nullptr;
  const LibdwFrames& libdw = handles_->libdw;
  std::optional<FrameRule> rule = read_rule(libdw, handles_->eh_frame.get(), address);
  if (!rule && std::exchange(has_unread_debug_frame_, false))
    handles_->dwarf.reset(libdw.begin_dwarf(handles_->elf.get(), DWARF_C_READ, nullptr));
  if (!rule && handles_->dwarf) rule = read_rule(libdw, libdw.debug_frame(handles_->dwarf.get()), address);
  return rule ? &*rules_.insert(std::move(*rule)).first : nullptr;
}

}  // namespace rackgauge::profile
