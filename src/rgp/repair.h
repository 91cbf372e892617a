// Repairs a capture with the fewest changes.
#pragma once

#include "rgp/clocks.h"
#include "rgp/progress.h"

namespace rackgauge::rgp {

struct RepairOptions {
  ClockHints shader;
  ClockHints memory;
  bool replace_substitutes = true;
  Progress progress;
};

struct Repair {
  std::string bytes;
  std::vector<Edit> changes;           // By their offsets in the input.
  std::optional<ClockChoices> clocks;  // None if the file has no place for any.
};

// Throws if an error would remain.
Repair repair(const Contents& contents, const RepairOptions& options);

}  // namespace rackgauge::rgp
