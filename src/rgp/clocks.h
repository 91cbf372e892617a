// What a capture's clocks are worth, the one policy that chooses the clocks to write, and the maps from those clocks to
// nanoseconds on one time line.
#pragma once

#include "base/time.h"
#include "rgp/contents.h"
#include "rgp/sqtt/segment.h"

namespace rackgauge::rgp {

inline constexpr uint64_t kAssumedHz = 1'000'000'000;
inline constexpr uint64_t kUsualTicksPerS = 100'000'000;  // Of the GPU's timestamp counter.
// Stands in a remedy for a clock that only the user knows. The clock flags refuse it.
inline constexpr std::string_view kUnknownHz = "HZ";

enum class ClockKind { kShader, kMemory };

inline constexpr auto kClockKinds =
    std::to_array<Named<ClockKind>>({{"shader", ClockKind::kShader}, {"memory", ClockKind::kMemory}});

// The shader clock, from the first and last real-time tokens of each segment.
class ClockRecovery {
 public:
  explicit ClockRecovery(const Contents& contents);

  // Of the GPU's timestamp counter.
  uint64_t ticks_per_s() const { return ticks_per_s_; }

  // None if the segment's tokens are too close together, or give a rate that no GPU has.
  std::optional<double> segment_hz(const Segment& segment) const;
  void add(const Segment& segment);

  std::optional<uint64_t> hz() const;
  // The share by which hz() may be wrong because the counter moves in steps.
  double uncertainty() const;

 private:
  uint64_t ticks_per_s_;
  double cycles_ = 0;
  double ticks_ = 0;
  double spans_ = 0;
};

// All zero if the file describes no device.
ClockField clock_field(const Contents& contents, ClockKind kind);
ClockReading read_clock(const Contents& contents, ClockKind kind, std::optional<uint64_t> recovered_hz);

// In order: what is given; what the capture reports; what is recovered; the device's figure; a guess.
ClockChoice choose_clock(const Contents& contents, ClockKind kind, std::optional<uint64_t> recovered_hz,
                         const ClockHints& hints);

// The first needs only the container, and the second the decoded streams.
void check_clock_fields(Contents& contents);
void check_recovered_clock(const Contents& contents, const ClockRecovery& recovery, Problems& problems);

std::string format_hz(uint64_t hz);
// "2965MHz", as --shader-clock takes it.
std::string clock_argument(uint64_t hz);
// "2965 MHz, recovered from the trace".
std::string describe(const ClockChoice& choice);

// The highest level that the amdgpu driver lists for `card`, or for the first card that has one; else 0.
uint64_t amdgpu_clock_hz(const std::filesystem::path& sysfs, std::optional<uint64_t> card, ClockKind kind);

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
