// The DWARF expressions of call frame information.
#pragma once

#include <compare>
#include <cstring>
#include <vector>

#include "profile/unwind/registers.h"

namespace rackgauge::profile {

// A copy of a thread's stack, from `start` up.
struct StackCopy {
  std::optional<uint64_t> word_at(uint64_t address) const {
    uint64_t word = 0;
    if (bytes.size() < sizeof word || address - start > bytes.size() - sizeof word) return std::nullopt;
    std::memcpy(&word, &bytes[address - start], sizeof word);
    return word;
  }

  uint64_t start = 0;
  std::span<const std::byte> bytes;
};

// A DW_OP_* code and its operands.
struct Operation {
  uint8_t code = 0;
  uint64_t first = 0;
  uint64_t second = 0;

  auto operator<=>(const Operation&) const = default;
};

class Expression {
 public:
  Expression() = default;
  explicit Expression(std::vector<Operation> operations);

  bool empty() const { return operations_.empty(); }

  // `cfa` is the canonical frame address: the caller's stack pointer. Nothing if the expression is malformed, needs a
  // register or memory that we lack, or has an operation that compilers do not use for frames.
  std::optional<uint64_t> evaluate(const Registers& registers, const StackCopy& stack, uint64_t cfa) const {
    if (form_ == Form::kSavedAtOffset) return stack.word_at(cfa + offset_);
    if (form_ == Form::kAtOffset) return cfa + offset_;
    if (form_ == Form::kGeneral) return interpret(registers, stack, cfa);
    const std::optional<uint64_t> base = registers.get(operations_.front().first);
    return base ? std::optional(*base + offset_) : std::nullopt;
  }

  auto operator<=>(const Expression&) const = default;

 private:
  // Nearly all rules have one of the first three forms, and a deep stack needs thousands for each sample.
  enum class Form { kSavedAtOffset, kAtOffset, kRegisterAndOffset, kGeneral };

  std::optional<uint64_t> interpret(const Registers& registers, const StackCopy& stack, uint64_t cfa) const;

  Form form_ = Form::kGeneral;
  uint64_t offset_ = 0;
  std::vector<Operation> operations_;
};

}  // namespace rackgauge::profile
