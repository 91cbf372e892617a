#include "view/html/envelope.h"

#include <cmath>

namespace rackgauge::html {
namespace {

constexpr size_t kMostPoints = 400;
// A pause of this many times the usual distance between points is a gap.
constexpr double kGapFactor = 5;

}  // namespace

void Envelope::Stretch::add(const Stretch& other) {
  if (other.max > max) time_of_max = other.time_of_max;
  first = std::min(first, other.first);
  last = std::max(last, other.last);
  sum += other.sum;
  weight += other.weight;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

void Envelope::add(double seconds, double value, double weight) {
  const Stretch sample{seconds, seconds, value * weight, weight, value, value, seconds};
  whole_.add(sample);
  stretches_[std::floor(seconds / width_)].add(sample);
  while (stretches_.size() > kMostPoints) {
    width_ *= 2;
    for (const auto& [start, stretch] : std::exchange(stretches_, {})) stretches_[std::floor(start / 2)].add(stretch);
  }
}

std::vector<Point> Envelope::points(bool lowest) const {
  std::vector<double> distances;
  const Stretch* before = nullptr;
  for (const auto& [start, stretch] : stretches_) {
    if (before != nullptr) distances.push_back(stretch.first - before->first);
    before = &stretch;
  }
  std::ranges::sort(distances);
  const double gap = distances.empty() ? 0 : kGapFactor * distances[(distances.size() - 1) / 2];
  const bool is_folded =
      std::ranges::any_of(stretches_, [](const auto& each) { return each.second.min != each.second.max; });

  std::vector<Point> points;
  before = nullptr;
  for (const auto& [start, stretch] : stretches_) {
    if (before != nullptr && stretch.first - before->last > gap) points.push_back({before->last});
    points.push_back({(stretch.first + stretch.last) / 2, stretch.mean()});
    if (is_folded) points.back().peak = lowest ? stretch.min : stretch.max;
    before = &stretch;
  }
  return points;
}

}  // namespace rackgauge::html
