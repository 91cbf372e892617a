// Stacks laid out by hand. A function's number is its address divided by 0x100.
#include "profile/unwind/unwinder.h"

#include <dwarf.h>
#include <gmock/gmock.h>

#include <map>

namespace rackgauge::profile {
namespace {

constexpr uint64_t kTop = 0x7000;

uint64_t minus(uint64_t offset) { return -offset; }

Expression saved_at(uint64_t offset) {
  return Expression({{DW_OP_call_frame_cfa}, {DW_OP_plus_uconst, offset}, {DW_OP_deref}});
}

FrameRule frame_of(uint64_t bytes, unsigned base = kStackPointer) {
  return {Expression({{DW_OP_bregx, base, bytes}}), saved_at(minus(8))};
}

struct MadeUpCode final : CodeMap {
  bool holds_code(uint64_t address) const override { return address >= 0x100 && address < 0x1000; }
  CodeSite site(uint64_t address) override {
    const auto function = static_cast<uint32_t>(address / 0x100);
    return {function, rules.contains(function) ? &rules.at(function) : nullptr};
  }

  // The functions, leaf first, and whether they are all.
  std::pair<std::vector<uint32_t>, bool> walk(const std::vector<uint64_t>& stack, uint64_t frame_pointer = 1) {
    Registers registers;
    registers.set(kProgramCounter, 0x100);
    registers.set(kStackPointer, kTop);
    registers.set(kFramePointer, frame_pointer);
    std::vector<uint32_t> frames;
    const bool is_whole = unwind(registers, std::as_bytes(std::span(stack)), *this, frames);
    return {frames, is_whole};
  }

  std::map<uint32_t, FrameRule> rules = {{9, {}}};
};

auto whole(std::vector<uint32_t> frames) { return std::pair(std::move(frames), true); }
auto truncated(std::vector<uint32_t> frames) { return std::pair(std::move(frames), false); }

TEST(Unwinder, RulesLeadToTheRootUnlessTheCopyEndsFirst) {
  MadeUpCode code;
  code.rules[1] = frame_of(16);
  code.rules[2] = frame_of(8);
  EXPECT_EQ(code.walk({0, 0x210, 0x910}), whole({1, 2, 9}));
  EXPECT_EQ(code.walk({0, 0x210}), truncated({1, 2}));
}

TEST(Unwinder, AReturnAddressBelongsToTheCallBeforeItButASignalsDoesNot) {
  MadeUpCode code;
  code.rules[1] = code.rules[2] = code.rules[3] = frame_of(8);
  EXPECT_EQ(code.walk({0x300, 0x910}), whole({1, 2, 9}));
  code.rules[1].is_signal = true;
  EXPECT_EQ(code.walk({0x300, 0x910}), whole({1, 3, 9}));
}

TEST(Unwinder, ACallerGetsTheRegistersThatItsCalleeSaved) {
  MadeUpCode code;
  code.rules[1] = frame_of(16);
  code.rules[1].saved = {{kFramePointer, saved_at(minus(16))}};
  code.rules[2] = frame_of(16, kFramePointer);
  EXPECT_EQ(code.walk({kTop + 24, 0x210, 0, 0, 0x910}), whole({1, 2, 9}));
  // In the epilogue the register has been popped.
  code.rules[1].cfa = frame_of(8).cfa;
  EXPECT_EQ(code.walk({0x210, 0, 0, 0x910}, kTop + 16), whole({1, 2, 9}));
}

TEST(Unwinder, CodeWithoutRulesIsCrossedByFramePointers) {
  MadeUpCode code;
  EXPECT_EQ(code.walk({0, kTop + 24, 0x210, 0, 0x910}, kTop + 8), whole({1, 2, 9}));
  EXPECT_EQ(code.walk({0, kTop + 24, 0x210, 0, 0xdead0}, kTop + 8), truncated({1, 2}));
}

TEST(Unwinder, ALoopInTheRulesEnds) {
  MadeUpCode code;
  code.rules[1] = {frame_of(0).cfa, saved_at(0)};
  EXPECT_EQ(code.walk({0x110}), truncated({1, 1}));
}

// The rule that GNU ld writes for x86's PLT: an entry has pushed a word once it is 11 bytes in.
TEST(Expression, APltEntrysFrameDependsOnTheAddress) {
  const Expression cfa({{DW_OP_breg7, 8},
                        {DW_OP_breg16, 0},
                        {DW_OP_lit15},
                        {DW_OP_and},
                        {DW_OP_lit11},
                        {DW_OP_ge},
                        {DW_OP_lit3},
                        {DW_OP_shl},
                        {DW_OP_plus}});
  Registers registers;
  registers.set(7, kTop);
  EXPECT_EQ(cfa.evaluate(registers, {}, 0), std::nullopt);
  registers.set(16, 0x102a);
  EXPECT_EQ(cfa.evaluate(registers, {}, 0), kTop + 8);
  registers.set(16, 0x102b);
  EXPECT_EQ(cfa.evaluate(registers, {}, 0), kTop + 16);
}

}  // namespace
}  // namespace rackgauge::profile
