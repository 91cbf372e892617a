#include "view/html/downsampler.h"

#include <cmath>

namespace rackgauge::html {
namespace {

constexpr size_t kMostPoints = 400;
// A pause of this many times the usual distance between points is a gap.
constexpr double kGapFactor = 5;

}  // namespace

void Downsampler::Bucket::add(const Bucket& other) {
  if (other.max > max) time_of_max = other.time_of_max;
  first = std::min(first, other.first);
  last = std::max(last, other.last);
  sum += other.sum;
  weight += other.weight;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

void Downsampler::add(double seconds, double value, double weight) {
  // An edited file may hold numbers whose sums would overflow.
  if (!(std::abs(value * weight) < 1e100)) return;
  const Bucket sample{seconds, seconds, value * weight, weight, value, value, seconds};
  whole_.add(sample);
  buckets_[std::floor(seconds / width_)].add(sample);
  while (buckets_.size() > kMostPoints) {
    width_ *= 2;
    for (const auto& [start, bucket] : std::exchange(buckets_, {})) buckets_[std::floor(start / 2)].add(bucket);
  }
}

std::vector<Point> Downsampler::points(bool lowest) const {
  std::vector<double> distances;
  const Bucket* before = nullptr;
  for (const auto& [start, bucket] : buckets_) {
    if (before != nullptr) distances.push_back(bucket.first - before->first);
    before = &bucket;
  }
  std::ranges::sort(distances);
  const double gap = distances.empty() ? 0 : kGapFactor * distances[(distances.size() - 1) / 2];
  const bool is_folded =
      std::ranges::any_of(buckets_, [](const auto& each) { return each.second.min != each.second.max; });

  std::vector<Point> points;
  before = nullptr;
  for (const auto& [start, bucket] : buckets_) {
    if (before != nullptr && bucket.first - before->last > gap) points.push_back({before->last});
    points.push_back({(bucket.first + bucket.last) / 2, bucket.mean()});
    if (is_folded) points.back().peak = lowest ? bucket.min : bucket.max;
    before = &bucket;
  }
  return points;
}

}  // namespace rackgauge::html
