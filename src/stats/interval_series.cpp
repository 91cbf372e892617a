#include "stats/interval_series.h"

namespace rackgauge {
namespace {

void absorb(Interval& interval, uint64_t ops, const Distribution& response) {
  interval.ops += ops;
  interval.response.merge(response);
}

}  // namespace

void IntervalSeries::add(Nanos start, uint64_t ops, const Distribution& response) {
  // One more than the limit may be held: it is usually the remainder, which finish() folds in.
  while (static_cast<size_t>(start / length_) > kMaxIntervals) merge_pairs();
  const size_t index = start / length_;
  if (index >= intervals_.size()) intervals_.resize(index + 1);
  absorb(intervals_[index], ops, response);
}

std::vector<Interval> IntervalSeries::so_far() const {
  std::vector<Interval> intervals = intervals_;
  for (size_t index = 0; index < intervals.size(); ++index)
    intervals[index].start = static_cast<Nanos>(index) * length_;
  return intervals;
}

std::vector<Interval> IntervalSeries::finish(Nanos window) && {
  const auto needed = [&] { return std::max<size_t>((window + length_ / 2) / length_, 1); };
  while (needed() > kMaxIntervals) merge_pairs();
  const size_t count = needed();
  for (size_t index = count; index < intervals_.size(); ++index) {
    absorb(intervals_[count - 1], intervals_[index].ops, intervals_[index].response);
  }
  intervals_.resize(count);
  for (size_t index = 0; index < count; ++index) {
    intervals_[index].start = static_cast<Nanos>(index) * length_;
    intervals_[index].length = index + 1 < count ? length_ : window - intervals_[index].start;
  }
  return std::move(intervals_);
}

void IntervalSeries::merge_pairs() {
  std::vector<Interval> merged((intervals_.size() + 1) / 2);
  for (size_t index = 0; index < intervals_.size(); ++index) {
    absorb(merged[index / 2], intervals_[index].ops, intervals_[index].response);
  }
  intervals_ = std::move(merged);
  length_ *= 2;
}

}  // namespace rackgauge
