#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

namespace rackgauge::sources {

// The names by which Kubernetes may know a GPU.
struct NvidiaIdentity {
  std::string uuid;
  std::optional<unsigned> minor;  // The N of /dev/nvidiaN.
  std::vector<std::string> mig_uuids;
  // The driver has lost a GPU, and numbers the others anew, so an index that a plug-in took earlier may mean another.
  bool may_have_moved = false;
};

// The source `nvidia` leaves its GPUs' identities here for the source `pods`, which may run on another thread. Only
// `nvidia` may start NVML, since it knows when that would be in the way of a reset.
class NvidiaDirectory {
 public:
  // Makes gpus() wait for the first publish().
  void expect_gpus() {
    const std::scoped_lock lock(mutex_);
    is_expected_ = true;
  }

  void publish(const std::vector<NvidiaIdentity>& gpus) {
    const std::scoped_lock lock(mutex_);
    gpus_ = gpus;
    is_expected_ = false;
    published_.notify_all();
  }

  // By NVML's index, which is the label `gpu`.
  std::vector<NvidiaIdentity> gpus(Deadline deadline) {
    std::unique_lock lock(mutex_);
    published_.wait_for(lock, std::chrono::nanoseconds(deadline.remaining()), [this] { return !is_expected_; });
    return gpus_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable published_;
  bool is_expected_ = false;
  std::vector<NvidiaIdentity> gpus_;
};

}  // namespace rackgauge::sources
