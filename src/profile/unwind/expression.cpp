#include "profile/unwind/expression.h"

#include <dwarf.h>

namespace rackgauge::profile {
namespace {

std::optional<uint64_t> combine(uint8_t code, uint64_t left, uint64_t right) {
  constexpr uint64_t kBits = 64;
  switch (code) {
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_and:
      return left & right;
    case DW_OP_or:
      return left | right;
    case DW_OP_shl:
      return right < kBits ? left << right : 0;
    case DW_OP_shr:
      return right < kBits ? left >> right : 0;
    case DW_OP_ge:
      return static_cast<int64_t>(left) >= static_cast<int64_t>(right) ? 1 : 0;
    default:
      return std::nullopt;
  }
}

std::optional<uint64_t> offset_by(std::optional<uint64_t> base, uint64_t offset) {
  return base ? std::optional(*base + offset) : std::nullopt;
}

}  // namespace

Expression::Expression(std::vector<Operation> operations) : operations_(std::move(operations)) {
  std::span<const Operation> rest = operations_;
  const auto take = [&](uint8_t code) {
    if (rest.empty() || rest.front().code != code) return false;
    rest = rest.subspan(1);
    return true;
  };
  Form form = Form::kGeneral;
  if (take(DW_OP_bregx)) {
    form = Form::kRegisterAndOffset;
    offset_ = operations_.front().second;
  } else if (take(DW_OP_call_frame_cfa)) {
    if (take(DW_OP_plus_uconst)) offset_ = operations_[1].first;
    form = take(DW_OP_deref) ? Form::kSavedAtOffset : Form::kAtOffset;
  }
  if (rest.empty()) form_ = form;
}

std::optional<uint64_t> Expression::interpret(const Registers& registers, const StackCopy& stack, uint64_t cfa) const {
  std::array<uint64_t, 8> values{};
  size_t depth = 0;
  const auto pop = [&] { return depth > 0 ? std::optional(values[--depth]) : std::nullopt; };
  for (const auto& [code, first, second] : operations_) {
    std::optional<uint64_t> value;
    if (code == DW_OP_call_frame_cfa) {
      value = cfa;
    } else if (code == DW_OP_plus_uconst) {
      value = offset_by(pop(), first);
    } else if (code == DW_OP_deref) {
      if (const std::optional<uint64_t> address = pop()) value = stack.word_at(*address);
    } else if (code == DW_OP_bregx) {
      value = offset_by(registers.get(first), second);
    } else if (code >= DW_OP_breg0 && code <= DW_OP_breg31) {
      value = offset_by(registers.get(code - DW_OP_breg0), first);
    } else if (code >= DW_OP_lit0 && code <= DW_OP_lit31) {
      value = code - DW_OP_lit0;
    } else if (code >= DW_OP_const1u && code <= DW_OP_consts) {
      value = first;
    } else if (code == DW_OP_drop) {
      pop();
      continue;
    } else if (depth >= 2) {
      depth -= 2;
      value = combine(code, values[depth], values[depth + 1]);
    }
    if (!value || depth == values.size()) return std::nullopt;
    values[depth++] = *value;
  }
  return pop();
}

}  // namespace rackgauge::profile
