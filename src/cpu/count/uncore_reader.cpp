#include "cpu/count/uncore_reader.h"

#include <algorithm>
#include <utility>

#include "base/time.h"

namespace rackgauge::cpu {
namespace {

constexpr uint64_t kSaturated = (uint64_t{1} << 48) - 1;

// The kernel takes a gain of 2^47 or more between two reads for a loss, which makes its total fall or go negative.
bool is_overflow(uint64_t count, uint64_t before) {
  return count == kSaturated || count < before || static_cast<int64_t>(count) < 0;
}

}  // namespace

UncoreReader::UncoreReader(std::vector<perf_event_attr> attributes)
    : attributes_(std::move(attributes)), last_(attributes_.size()), totals_(attributes_.size()) {}

bool UncoreReader::read(Kernel& kernel, AttachPoint place, std::vector<Fd>& descriptors,
                        std::span<CounterValues> members) {
  if (!kernel.read(descriptors.front(), members)) return false;
  for (size_t index = 0; index < members.size(); ++index)
    is_stuck_ |= is_overflow(members[index].value, last_[index].value);
  has_overflowed_ |= is_stuck_;
  for (size_t index = 0; index < members.size(); ++index) {
    const CounterValues now = members[index];
    const CounterValues before = std::exchange(last_[index], now);
    CounterValues& total = totals_[index];
    total.enabled_ns += now.enabled_ns - before.enabled_ns;
    if (!is_stuck_) {
      total.value += now.value - before.value;
      total.running_ns += now.running_ns - before.running_ns;
    }
    members[index] = total;
  }
  if (is_stuck_ || std::cmp_greater_equal(last_.front().enabled_ns, kHour)) reopen(kernel, place, descriptors);
  return true;
}

// If the kernel refuses, the old descriptors stay, and the next read tries again.
void UncoreReader::reopen(Kernel& kernel, AttachPoint place, std::vector<Fd>& descriptors) {
  std::vector<Fd> fresh;
  for (const perf_event_attr& attributes : attributes_) {
    fresh.push_back(kernel.open(attributes, place, fresh.empty() ? -1 : fresh.front().get()));
    if (!fresh.back().valid()) return;
  }
  descriptors = std::move(fresh);
  kernel.enable(descriptors.front());
  std::ranges::fill(last_, CounterValues());
  is_stuck_ = false;
}

}  // namespace rackgauge::cpu
