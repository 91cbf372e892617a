#pragma once

#include "result/profile.h"

namespace rackgauge::profile {

// What a run came to that its result does not hold.
struct RunFacts {
  std::optional<Error> libdw_problem;
  bool lacks_kernel_symbols = false;
  uint64_t stack_bytes = 0;
  std::optional<Nanos> time_followed;  // Of a command's CPU time.
};

// Adds a note on each thing that the stacks lack.
void add_notes(const RunFacts& facts, ProfileResult& result);

}  // namespace rackgauge::profile
