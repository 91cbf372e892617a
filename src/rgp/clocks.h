// What a capture's clocks are worth, and the one policy that chooses the clocks to write.
#pragma once

#include <filesystem>
#include <optional>

#include "rgp/contents.h"
#include "rgp/sqtt/segment.h"

namespace rackgauge::rgp {

inline constexpr uint64_t kAssumedHz = 1'000'000'000;
inline constexpr uint64_t kUsualTicksPerS = 100'000'000;  // Of the GPU's timestamp counter.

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
// "2965 MHz, recovered from the trace".
std::string describe(const ClockChoice& choice);

// The highest level that the amdgpu driver lists for `card`, or for the first card that has one; else 0.
uint64_t amdgpu_clock_hz(const std::filesystem::path& sysfs, std::optional<uint64_t> card, ClockKind kind);

}  // namespace rackgauge::rgp
