#include "profile/record/stream.h"

#include "profile/unwind/registers.h"

namespace rackgauge::profile {

void ask_for_stacks(perf_event_attr& attributes) {
  attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = kSampledRegisters;
  // The kernel unwinds itself. It would follow user stacks by frame pointers only.
  if (attributes.exclude_kernel == 0) attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
  attributes.exclude_callchain_user = 1;
}

}  // namespace rackgauge::profile
