// Walks a copy of a thread's stack, from the function that ran to the thread's first.
#pragma once

#include "profile/unwind/expression.h"

namespace rackgauge::profile {

// How to find the caller's registers, at one address.
struct FrameRule {
  Expression cfa;
  Expression return_address;                           // Empty in a thread's first function.
  std::vector<std::pair<unsigned, Expression>> saved;  // Other registers keep their values.
  bool is_signal = false;                              // The caller was interrupted, and made no call.

  auto operator<=>(const FrameRule&) const = default;
};

struct CodeSite {
  uint32_t function = 0;
  const FrameRule* rule = nullptr;  // Null for code without call frame information.
};

// A process's code.
class CodeMap {
 public:
  virtual ~CodeMap() = default;
  virtual bool holds_code(uint64_t address) const = 0;
  virtual CodeSite site(uint64_t address) = 0;
};

// Appends the functions, leaf first, and returns whether it reached the root. Where there is no rule it follows the
// frame pointer.
bool unwind(Registers registers, std::span<const std::byte> stack_bytes, CodeMap& code, std::vector<uint32_t>& frames);

}  // namespace rackgauge::profile
