#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "base/arch.h"
#include "base/time.h"

namespace rackgauge::shm {

// In shared memory, one for each end: set while that end sleeps.
struct alignas(kNoFalseSharing) Doorbell {
  std::atomic<uint32_t> asleep;
};

// Lets one end sleep until the other has published something. Both sides exchange the same word, so
// either the sleeper sees what was published or the publisher sees the sleeper.
class Doorbells {
 public:
  Doorbells(Doorbell& ours, Doorbell& theirs, bool may_sleep) : ours_(&ours), theirs_(may_sleep ? &theirs : nullptr) {}

  // Call after each publication. Costs nothing on a link whose ends never sleep.
  void ring() const {
    if (theirs_ != nullptr && theirs_->asleep.exchange(0, std::memory_order_acq_rel) != 0) {
      syscall(SYS_futex, &theirs_->asleep, FUTEX_WAKE, 1, nullptr);
    }
  }

  template <typename Ready>
  void sleep_unless(Ready ready, Nanos limit) const {
    ours_->asleep.exchange(1, std::memory_order_acq_rel);
    const timespec timeout = to_timespec(limit);
    if (!ready()) syscall(SYS_futex, &ours_->asleep, FUTEX_WAIT, 1, &timeout);
    ours_->asleep.store(0, std::memory_order_relaxed);
  }

 private:
  Doorbell* ours_;
  Doorbell* theirs_;
};

}  // namespace rackgauge::shm
