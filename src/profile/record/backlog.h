// Hands records from the thread that empties the rings to the one that unwinds them, and puts them in order of time.
// Reading a large library's symbols takes longer than a ring lasts.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "profile/record/queued_record.h"

namespace rackgauge::profile {

class Backlog {
 public:
  // Then the rings are left to fill, and the kernel counts what it drops.
  bool is_full() const;
  // `complete_until` promises that no later call brings an earlier record. With kNever, it is the last call.
  void add(std::vector<QueuedRecord> records, Nanos complete_until);

  // Waits for an add() or the deadline, and hands over the records that are complete. Returns false after the last.
  bool take(Deadline deadline, const std::function<void(const QueuedRecord&)>& use);

 private:
  mutable std::mutex mutex_;
  std::condition_variable has_grown_;
  std::vector<std::vector<QueuedRecord>> batches_;
  Nanos complete_until_ = 0;
  size_t bytes_ = 0;
  std::vector<QueuedRecord> held_;  // Only take() uses it.
};

}  // namespace rackgauge::profile
