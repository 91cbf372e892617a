// Puts inputs on one clock, as far as they allow. docs/timeline.md has the rules.
#pragma once

#include "view/timeline/input.h"

namespace rackgauge::timeline {

struct Placement {
  ClockSync method = ClockSync::kApart;
  Nanos shift = 0;  // From the domain's clock to the trace's.
  std::string explanation;
};

struct Alignment {
  std::vector<Placement> placements;          // One for each domain.
  TimelineClock clock = TimelineClock::kOwn;  // The trace's.
  std::optional<size_t> reference;            // The domain whose clock that is.
};

// `captured_with` is a domain on whose boot the captures are known to have been taken.
Alignment align(std::span<const ClockDomain> domains, std::optional<size_t> captured_with);

}  // namespace rackgauge::timeline
