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

using Expression = std::vector<Operation>;

// `cfa` is the canonical frame address: the caller's stack pointer. Nothing if the expression is malformed, needs a
// register or memory that we lack, or has an operation that compilers do not use for frames.
std::optional<uint64_t> evaluate(std::span<const Operation> expression, const Registers& registers,
                                 const StackCopy& stack, std::optional<uint64_t> cfa);

}  // namespace rackgauge::profile
