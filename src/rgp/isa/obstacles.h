// Why a wave cannot be followed through its code.
#pragma once

#include <array>

#include "rgp/isa/disassembler.h"
#include "rgp/problems.h"

namespace rackgauge::rgp {

enum class Obstacle : uint8_t {
  kUnknownStart,
  kUnfinished,
  kLostTokens,
  kPreempted,
  kGraphics,
  kNoCode,
  kAmbiguousCode,
  kDamagedCode,
  kNoDisassembler,
  kUnknownInstruction,
  kMismatch,
  kOtherGpu,
  kLimit,
};

struct ObstacleRule {
  Rule rule;
  std::string_view cause;  // A format, which may take the address.
};

// Indexed by Obstacle.
inline constexpr auto kObstacles = std::to_array<ObstacleRule>({
    {{"unknown-start", Rule::kWarning, "start the trace before the work"}, "the trace lacks their start"},
    {{"unknown-end", Rule::kWarning, "capture again with a larger buffer"}, "the trace lacks their end"},
    {{"lost-instructions", Rule::kWarning, "capture again with fewer shader engines or SIMDs traced"},
     "tokens were lost while they ran"},
    {{"preempted-waves", Rule::kWarning, "capture again with nothing else on the GPU"}, "they were preempted"},
    {{"graphics-waves", Rule::kWarning, "open the capture with AMD's tools"},
     "they belong to draws, and only compute waves are followed"},
    {{"no-code-object", Rule::kWarning, "name the code with --code-object FILE"},
     "no code object holds the address {:#x}"},
    {{"ambiguous-code-object", Rule::kWarning,
      "give each code object's load address, with --code-object FILE@0xADDRESS"},
     "it is not clear which code was at the address {:#x}"},
    {{"damaged-code-object", Rule::kWarning, "name an undamaged copy with --code-object FILE"},
     "their code object holds no code that can be read at {:#x}"},
    {{"no-disassembler", Rule::kWarning, LlvmDisassembler::kRemedy}, "their code cannot be disassembled"},
    {{"unknown-instruction", Rule::kWarning, "check that the code object is undamaged, and try a newer libLLVM"},
     "they reach a word at {:#x} that LLVM does not know"},
    {{"code-mismatch", Rule::kWarning, "name the code object that really ran, with --code-object FILE"},
     "their tokens do not fit the code at {:#x}"},
    {{"code-for-another-gpu", Rule::kWarning, "name the code object that was built for the traced GPU"},
     "their code object is for another generation of GPU than the trace"},
    {{"code-limit", Rule::kWarning, "capture fewer or smaller kernels at a time"},
     "their code is beyond the limits of 4 MiB in a function, 16 MiB in all and 65,536 kernels"},
});
static_assert(kObstacles.size() == static_cast<size_t>(Obstacle::kLimit) + 1);

struct Stop {
  Obstacle obstacle;
  uint64_t address = 0;
};

}  // namespace rackgauge::rgp
