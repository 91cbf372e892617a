// Where the time of each kernel went, instruction by instruction.
#pragma once

#include "rgp/isa/kernels.h"

namespace rackgauge::rgp {

// Once analyse() has followed all waves: names each cause for which some were left out, or code was assumed.
void report_left_out(KernelTable& kernels, Problems& problems);

// The same, and then gives `take` the figures of each kernel in turn. Returns how many waves were left out in all.
uint64_t finish_profile(KernelTable& kernels, Problems& problems, const std::function<void(KernelProfile)>& take);

}  // namespace rackgauge::rgp
