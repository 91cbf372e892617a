// What the class in an INST token says of the instruction: its kind, and on RDNA the cycles that it takes to issue.
#pragma once

#include "rgp/isa/instruction.h"

namespace rackgauge::rgp {

struct TokenClass {
  Issued kind = Issued::kNothing;
  uint16_t cycles = 0;
};

using TokenClasses = std::array<TokenClass, 256>;

// `header` is RDNA's header token, which gives the device's rate of double precision.
TokenClasses token_classes(Generation generation, uint64_t header);

}  // namespace rackgauge::rgp
