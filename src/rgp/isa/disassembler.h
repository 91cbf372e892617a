// Turns machine code into text, through libLLVM.
#pragma once

#include <optional>
#include <vector>

#include "base/fd.h"
#include "rgp/isa/instruction_sets.h"

namespace rackgauge::rgp {

struct Disassembled {
  uint8_t size = 0;  // In bytes.
  std::string text;  // Empty for a word that is no instruction.
};

class Disassembler {
 public:
  virtual ~Disassembler() = default;

  // Whether it can be asked for this set. Throws if it cannot work at all.
  virtual bool knows(const InstructionSet& set) = 0;
  // The whole words of `code`, in order. None if it failed on them.
  virtual std::optional<std::vector<Disassembled>> disassemble(const InstructionSet& set, bool is_wave64,
                                                               Bytes code) = 0;
};

// LLVM crashes on some words that are no instruction. So a child process loads it, when it is first needed.
class LlvmDisassembler final : public Disassembler {
 public:
  static constexpr const char* kRemedy =
      "install libllvm22 (on Fedora, llvm-libs), or name the library in RACKGAUGE_LLVM_LIB";

  LlvmDisassembler() = default;
  LlvmDisassembler(const LlvmDisassembler&) = delete;
  LlvmDisassembler& operator=(const LlvmDisassembler&) = delete;
  ~LlvmDisassembler() override { stop(); }

  // LLVM's major version; 14 for one before 16, which does not tell. Throws if no libLLVM can be loaded.
  unsigned version();

  bool knows(const InstructionSet& set) override { return version() >= set.first_llvm; }
  std::optional<std::vector<Disassembled>> disassemble(const InstructionSet& set, bool is_wave64, Bytes code) override;

 private:
  void start();
  void stop();

  Fd socket_;
  pid_t child_ = -1;
  unsigned version_ = 0;
  unsigned crashes_ = 0;
};

}  // namespace rackgauge::rgp
