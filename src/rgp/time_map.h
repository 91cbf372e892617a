// From the clocks of a capture to nanoseconds on one time line.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/time.h"
#include "rgp/clocks.h"

namespace rackgauge::rgp {

// Rounds, and keeps even the times of a damaged file safe to add and subtract.
Nanos to_nanos(double nanoseconds);

// The host's and the GPU's timestamps.
class TimeBase {
 public:
  TimeBase(const Contents& contents, uint64_t gpu_ticks_per_s);

  bool is_calibrated() const { return calibration_.has_value(); }
  double ns_per_tick() const { return ns_per_tick_; }

  Nanos from_gpu_ticks(uint64_t ticks) const;
  // None without a calibration.
  std::optional<Nanos> from_cpu_ticks(uint64_t ticks) const;

 private:
  std::optional<Calibration> calibration_;
  double ns_per_tick_;
  double ns_per_cpu_tick_;
};

// A segment's cycles: linear between its anchors, and at a fixed rate outside them.
class TimeMap {
 public:
  struct Point {
    double cycle;
    double ns;  // After the origin.
  };

  // Without anchors, cycle 0 is at the origin; with them, the first anchor is.
  TimeMap(std::span<const Anchor> anchors, double ns_per_tick, double outside_hz);

  void set_origin(Nanos origin) { origin_ = origin; }
  Nanos origin() const { return origin_; }
  const std::vector<Point>& points() const { return points_; }

  Nanos at(double cycle) const;

 private:
  std::vector<Point> points_;
  double outside_ns_per_cycle_;
  Nanos origin_ = 0;
};

}  // namespace rackgauge::rgp
