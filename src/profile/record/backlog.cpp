#include "profile/record/backlog.h"

#include <algorithm>

#include "base/units.h"

namespace rackgauge::profile {
namespace {

constexpr size_t kLargestBacklog = 128 * kMiB;

}  // namespace

bool Backlog::is_full() const {
  const std::scoped_lock lock(mutex_);
  return bytes_ > kLargestBacklog;
}

void Backlog::add(std::vector<QueuedRecord> records, Nanos complete_until) {
  size_t bytes = 0;
  for (const QueuedRecord& record : records) bytes += record.bytes();
  {
    const std::scoped_lock lock(mutex_);
    bytes_ += bytes;
    batches_.push_back(std::move(records));
    complete_until_ = complete_until;
  }
  has_grown_.notify_one();
}

bool Backlog::take(Deadline deadline, const std::function<void(const QueuedRecord&)>& use) {
  std::unique_lock lock(mutex_);
  if (!has_grown_.wait_for(lock, std::chrono::nanoseconds(deadline.remaining()), [&] { return !batches_.empty(); }))
    return true;
  std::vector<std::vector<QueuedRecord>> batches = std::exchange(batches_, {});
  const Nanos until = complete_until_;
  lock.unlock();

  for (std::vector<QueuedRecord>& batch : batches) std::ranges::move(batch, std::back_inserter(held_));
  batches.clear();
  std::ranges::stable_sort(held_, {}, &QueuedRecord::time);
  const auto later = std::ranges::upper_bound(held_, until, {}, &QueuedRecord::time);
  size_t bytes = 0;
  for (const QueuedRecord& record : std::span(held_.begin(), later)) {
    use(record);
    bytes += record.bytes();
  }
  held_.erase(held_.begin(), later);

  lock.lock();
  bytes_ -= bytes;
  return until != kNever;
}

}  // namespace rackgauge::profile
