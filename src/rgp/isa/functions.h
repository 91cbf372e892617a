// The functions that waves ran, each disassembled when a wave first reaches it.
#pragma once

#include <mutex>

#include "rgp/isa/code_map.h"
#include "rgp/isa/instruction.h"

namespace rackgauge::rgp {

struct Function;

struct Line {
  Behaviour behaviour;
  uint32_t id = 0;  // Counts up over all functions.
  // Both pass over silent instructions, so that no step of a wave takes long.
  const Line* next = nullptr;
  const Line* target = nullptr;  // Of a branch within the function.
  const Function* function = nullptr;
  uint64_t address = 0;
  std::string text;
};

struct Function {
  const CodeImage* image = nullptr;
  const InstructionSet* set = nullptr;
  bool set_is_assumed = false;    // The code object names another, or none.
  bool is_for_other_gpu = false;  // It names a set of another generation.
  std::vector<Line> lines;        // The last has the role kBeyond.

  uint32_t end_id() const { return lines.back().id + 1; }
};

// Where a branch goes, by the 16 bits at the end of its text.
uint64_t branch_target(const Line& branch);

// Any thread may use it, and the lines last as long as it does.
class FunctionCache {
 public:
  explicit FunctionCache(Disassembler& disassembler) : disassembler_(disassembler) {}

  // The first instruction from that place on that leaves a token.
  std::variant<const Line*, Stop> line_at(const CodePlace& place, Generation generation, bool is_wave64);

  // What to tell of Obstacle::kNoDisassembler.
  const std::string& disassembler_failure() const { return failure_; }

 private:
  std::variant<Function, Obstacle> disassemble(const CodeImage& image, const CodeSection& code, Generation generation,
                                               bool is_wave64);
  std::vector<const InstructionSet*> sets_to_try(const CodeImage& image, Generation generation);

  Disassembler& disassembler_;
  std::mutex mutex_;
  std::map<std::tuple<const CodeImage*, uint64_t, Generation>, std::variant<Function, Obstacle>> functions_;
  uint64_t bytes_ = 0;
  uint32_t next_id_ = 0;
  bool disassembler_is_missing_ = false;
  std::string failure_;
};

}  // namespace rackgauge::rgp
