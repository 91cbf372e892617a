// The result of `timeline`: how each input was put on the trace's clock. docs/reference/timeline.md describes its keys.
#pragma once

#include "base/time.h"
#include "result/envelope.h"

namespace rackgauge {

enum class TimelineClock { kMonotonic, kWall, kOwn };

inline constexpr auto kTimelineClocks = std::to_array<Named<TimelineClock>>(
    {{"monotonic", TimelineClock::kMonotonic}, {"wall-clock", TimelineClock::kWall}, {"own", TimelineClock::kOwn}});
constexpr const auto& names_of(TimelineClock) { return kTimelineClocks; }

enum class ClockSync { kMonotonic, kWallClock, kCalibration, kOwnClock, kApart };

inline constexpr auto kClockSyncs = std::to_array<Named<ClockSync>>({{"monotonic", ClockSync::kMonotonic},
                                                                     {"wall-clock", ClockSync::kWallClock},
                                                                     {"calibration", ClockSync::kCalibration},
                                                                     {"own-clock", ClockSync::kOwnClock},
                                                                     {"apart", ClockSync::kApart}});
constexpr const auto& names_of(ClockSync) { return kClockSyncs; }

// A recording is listed once for each boot and period. An input that holds nothing has no times.
struct TimelineInput {
  std::string file;
  std::string kind;
  std::string host;
  std::string boot_id;
  ClockSync alignment = ClockSync::kApart;
  std::string explanation;
  std::optional<Nanos> shift_ns;  // Added to the input's times.
  std::optional<Nanos> start_ns;  // In the trace.
  std::optional<Nanos> duration_ns;
  RACKGAUGE_FIELDS(file, kind, or_null(host), or_null(boot_id), alignment, explanation, shift_ns, start_ns, duration_ns)
};

struct TimelineResult : Envelope {
  static constexpr std::string_view kName = "timeline";
  TimelineClock clock = TimelineClock::kOwn;
  std::optional<uint64_t> reference;  // The input whose clock that is.
  Nanos closed_gaps_ns = 0;           // Empty time between periods of recordings, which the trace leaves out.
  std::vector<TimelineInput> inputs;
  std::vector<std::string> warnings;
  std::string output;  // Empty until it has been written.
  std::optional<uint64_t> written_bytes;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), clock, reference, closed_gaps_ns, inputs, warnings, or_null(output),
                   written_bytes)
};

}  // namespace rackgauge
