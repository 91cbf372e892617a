// Whether the link or the measuring hosts set a direction's rate. docs/reference/link.md has the rules.
#pragma once

#include "result/link/result.h"

namespace rackgauge {

struct HostLimit {
  Bottleneck cause = Bottleneck::kLink;
  RunEnd end = RunEnd::kClient;  // Unless it was the link.
  double share = 0;              // Of the time in which that end's workers ran, waited for a CPU, or were throttled.
  std::optional<Culprit> culprit;
};

// The direction has a capacity run. `needed_bytes_per_s` is what would pass, if anything is asked.
HostLimit find_bottleneck(const LinkResult& result, RunEnd from, std::optional<double> needed_bytes_per_s);

}  // namespace rackgauge
