// The job of `timeline`: saved files, merged into one Perfetto trace.
#pragma once

#include "base/time_range.h"
#include "capture/capture_file.h"
#include "view/timeline/input.h"

namespace rackgauge::timeline {

struct Plan {
  std::vector<std::string> files;
  std::optional<size_t> captured_with;  // The file on whose boot the captures were taken, if the user said.
  capture::NamedOutput output;
  TimeRange range;  // Of recordings.
  bool keeps_gaps = false;
};

void merge(const Plan& plan, TimelineResult& result, Observer& observer);

// Puts inputs on one clock, as far as they allow. docs/reference/timeline.md has the rules.
struct Placement {
  ClockSync method = ClockSync::kApart;
  Nanos shift = 0;  // From the domain's clock to the trace's.
  std::string explanation;
  bool is_moved = false;  // By close_gaps().
};

struct Alignment {
  std::vector<Placement> placements;          // One for each domain.
  TimelineClock clock = TimelineClock::kOwn;  // The trace's.
  std::optional<size_t> reference;            // The domain whose clock that is.
};

// `captured_with` is a domain on whose boot the captures are known to have been taken.
Alignment align(std::span<const ClockDomain> domains, std::optional<size_t> captured_with);

// Where recordings lie so far apart that most of the trace would be empty, moves everything after the gap earlier.
// Returns how much time that leaves out.
Nanos close_gaps(std::span<const ClockDomain> domains, Alignment& alignment);

}  // namespace rackgauge::timeline
