#include "profile/unwind/unwinder.h"

namespace rackgauge::profile {
namespace {

constexpr uint64_t kWord = sizeof(uint64_t);
// Damaged rules can loop. No true stack has more frames than its largest copy has words.
constexpr size_t kMostFrames = 8192;

enum class Step { kCaller, kRoot, kStuck };

Step follow_rule(const FrameRule& rule, Registers& registers, const StackCopy& stack) {
  if (rule.return_address.empty()) return Step::kRoot;
  const std::optional<uint64_t> cfa = rule.cfa.evaluate(registers, stack, 0);
  if (!cfa) return Step::kStuck;
  const std::optional<uint64_t> return_address = rule.return_address.evaluate(registers, stack, *cfa);
  if (!return_address) return Step::kStuck;
  if (*return_address == 0) return Step::kRoot;
  const Registers callee = registers;
  registers.set(kStackPointer, *cfa);
  for (const auto& [number, expression] : rule.saved) {
    // In an epilogue a rule still names the slot of a register that has been popped. That slot lies below the copy, and
    // the register is already the caller's.
    if (const std::optional<uint64_t> value = expression.evaluate(callee, stack, *cfa)) registers.set(number, *value);
  }
  registers.set(kProgramCounter, *return_address & kAddressMask);
  const bool has_moved = registers.get(kStackPointer) != callee.get(kStackPointer) ||
                         registers.get(kProgramCounter) != callee.get(kProgramCounter);
  return has_moved ? Step::kCaller : Step::kStuck;
}

Step follow_frame_pointer(Registers& registers, const StackCopy& stack, const CodeMap& code, bool is_leaf) {
  const auto returns_to = [&](std::optional<uint64_t> address, uint64_t stack_pointer) {
    if (!address || !code.holds_code((*address & kAddressMask) - 1)) return false;
    registers.set(kProgramCounter, *address & kAddressMask);
    registers.set(kStackPointer, stack_pointer);
    return true;
  };
  const uint64_t top = registers.get(kStackPointer).value_or(0);
  const std::optional<uint64_t> frame = registers.get(kFramePointer);
  const std::optional<uint64_t> callers_frame = frame && *frame >= top ? stack.word_at(*frame) : std::nullopt;
  if (frame && callers_frame && returns_to(stack.word_at(*frame + kWord), *frame + 2 * kWord)) {
    registers.set(kFramePointer, *callers_frame);
    return Step::kCaller;
  }
  // A leaf may have made no frame, and its return address is then where the call left it.
  if (is_leaf &&
      (kLinkRegister ? returns_to(registers.get(*kLinkRegister), top) : returns_to(stack.word_at(top), top + kWord)))
    return Step::kCaller;
  // The ABIs end the chain of frames with 0.
  return frame == 0 && code.holds_code(registers.get(kProgramCounter).value_or(0)) ? Step::kRoot : Step::kStuck;
}

}  // namespace

bool unwind(Registers registers, std::span<const std::byte> stack_bytes, CodeMap& code, std::vector<uint32_t>& frames) {
  const StackCopy stack{registers.get(kStackPointer).value_or(0), stack_bytes};
  bool was_interrupted = true;
  for (size_t depth = 0; depth < kMostFrames; ++depth) {
    // A return address follows its call, which may be the last instruction of a function.
    const uint64_t address = registers.get(kProgramCounter).value_or(0) - (was_interrupted ? 0 : 1);
    const CodeSite site = code.site(address);
    frames.push_back(site.function);
    const Step step = site.rule != nullptr ? follow_rule(*site.rule, registers, stack)
                                           : follow_frame_pointer(registers, stack, code, was_interrupted);
    if (step != Step::kCaller) return step == Step::kRoot;
    was_interrupted = site.rule != nullptr && site.rule->is_signal;
  }
  return false;
}

}  // namespace rackgauge::profile
