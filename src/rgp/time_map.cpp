#include "rgp/time_map.h"

#include <cmath>

namespace rackgauge::rgp {

Nanos to_nanos(double nanoseconds) {
  constexpr double kFarthest = 0x1p59;  // 18 years.
  return std::llround(std::clamp(nanoseconds, -kFarthest, kFarthest));
}

TimeBase::TimeBase(const Contents& contents, uint64_t gpu_ticks_per_s)
    : ns_per_tick_(static_cast<double>(kSecond) / gpu_ticks_per_s),
      ns_per_cpu_tick_(contents.host && contents.host->ticks_per_s != 0
                           ? static_cast<double>(kSecond) / contents.host->ticks_per_s
                           : 1) {
  const auto usable = std::ranges::find_if(
      contents.calibrations, [](const Calibration& pair) { return pair.cpu_ticks != 0 && pair.gpu_ticks != 0; });
  if (usable != contents.calibrations.end()) calibration_ = *usable;
}

Nanos TimeBase::from_gpu_ticks(uint64_t ticks) const {
  const Calibration pair = calibration_.value_or(Calibration());
  return to_nanos(pair.cpu_ticks * ns_per_cpu_tick_) +
         to_nanos(static_cast<int64_t>(ticks - pair.gpu_ticks) * ns_per_tick_);
}

std::optional<Nanos> TimeBase::from_cpu_ticks(uint64_t ticks) const {
  return calibration_ ? std::optional(to_nanos(ticks * ns_per_cpu_tick_)) : std::nullopt;
}

TimeMap::TimeMap(std::span<const Anchor> anchors, double ns_per_tick, double outside_hz)
    : outside_ns_per_cycle_(kSecond / outside_hz) {
  points_.reserve(anchors.size());
  for (const Anchor& anchor : anchors) {
    points_.push_back({static_cast<double>(anchor.cycle), (anchor.ticks - anchors.front().ticks) * ns_per_tick});
  }
  if (points_.empty()) points_.push_back({0, 0});
}

Nanos TimeMap::at(double cycle) const {
  const auto after = std::ranges::upper_bound(points_, cycle, {}, &Point::cycle);
  const Point& from = after == points_.begin() ? *after : after[-1];
  const bool inside = after != points_.begin() && after != points_.end();
  const double ns_per_cycle = inside ? (after->ns - from.ns) / (after->cycle - from.cycle) : outside_ns_per_cycle_;
  return origin_ + to_nanos(from.ns + (cycle - from.cycle) * ns_per_cycle);
}

}  // namespace rackgauge::rgp
