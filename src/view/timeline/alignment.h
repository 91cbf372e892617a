// Puts inputs on one clock, as far as they allow. docs/timeline.md has the rules.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/names.h"
#include "base/time.h"

namespace rackgauge::timeline {

// Saturates, since a file may hold any time.
inline Nanos plus(Nanos one, Nanos other) {
  const auto bounded = [](Nanos time) { return std::clamp(time, -kNever, kNever); };
  return bounded(bounded(one) + bounded(other));
}

// What one input holds on one clock. A recording has a part for each boot.
struct Part {
  enum Clock {
    kMonotonic,
    kWall,
    kUnknownBoot,  // CLOCK_MONOTONIC, but it does not say whose.
    kOwn,
  };
  struct Moment {
    Nanos monotonic;
    Nanos wall;
  };

  void cover(Nanos start, Nanos end) {
    first = std::min(first, start);
    last = std::max(last, end);
  }
  bool is_empty() const { return last < first; }

  std::string file;
  std::string kind;
  std::string host;
  std::string boot_id;
  Clock clock = kOwn;
  std::string remark;  // Why its clock is its own; else what is assumed about its times.
  std::vector<Moment> moments;
  Nanos first = kNever;
  Nanos last = -kNever;
};

enum class Method { kMonotonic, kWallClock, kCalibration, kOwnClock, kApart };

inline constexpr auto kMethods = std::to_array<Named<Method>>({{"monotonic", Method::kMonotonic},
                                                               {"wall-clock", Method::kWallClock},
                                                               {"calibration", Method::kCalibration},
                                                               {"own-clock", Method::kOwnClock},
                                                               {"apart", Method::kApart}});

struct Placement {
  Method method = Method::kApart;
  Nanos shift = 0;  // From the part's clock to the trace's.
  std::string explanation;
};

struct Alignment {
  std::vector<Placement> placements;  // One for each part.
  Part::Clock clock = Part::kOwn;     // The trace's.
  std::optional<size_t> reference;    // The part whose clock that is.
};

// `companion` is a part on whose boot the captures are known to have been taken.
Alignment align(std::span<const Part> parts, std::optional<size_t> companion);

}  // namespace rackgauge::timeline
