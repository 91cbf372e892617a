// The instruction sets of AMD's GPUs, by LLVM's names.
#pragma once

#include "rgp/sqtt/header.h"

namespace rackgauge::rgp {

struct InstructionSet {
  std::string_view name;  // The first processor that has it.
  Generation generation;
  unsigned first_llvm;        // An older LLVM aborts if it is asked for this processor.
  std::string_view machines;  // Of all processors that have it: the low byte of an ELF file's e_flags.
};

// Within a generation, the newest comes first.
inline constexpr auto kInstructionSets = std::to_array<InstructionSet>({
    {"gfx950", Generation::kGfx9, 20, "\x4f"},
    {"gfx942", Generation::kGfx9, 17, "\x40\x4b\x4c\x5f"},
    {"gfx90a", Generation::kGfx9, 14, "\x3f"},
    {"gfx908", Generation::kGfx9, 14, "\x30"},
    {"gfx906", Generation::kGfx9, 14, "\x2f\x2e"},
    {"gfx900", Generation::kGfx9, 14, "\x2c\x2d\x31\x32\x51"},
    {"gfx1030", Generation::kGfx10, 14, "\x36\x37\x38\x39\x3d\x3e\x45\x53"},
    {"gfx1013", Generation::kGfx10, 14, "\x42"},
    {"gfx1011", Generation::kGfx10, 14, "\x34\x35"},
    {"gfx1010", Generation::kGfx10, 14, "\x33\x52"},
    {"gfx1150", Generation::kGfx11, 18, "\x43\x4a\x55\x58"},
    {"gfx1100", Generation::kGfx11, 16, "\x41\x44\x46\x47\x54"},
    {"gfx1200", Generation::kGfx12, 18, "\x48\x4e\x59"},
});

}  // namespace rackgauge::rgp
