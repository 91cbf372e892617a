// `rackgauge stat`.
#pragma once

#include "counting/listings.h"
#include "counting/subject.h"

namespace rackgauge::cpu {

struct StatPlan {
  CatalogSources sources;
  // With neither, a few of the kernel's and the CPU's are counted.
  std::vector<std::string> event_lists;
  std::vector<std::string> metrics;
  Subject subject;
  std::optional<Nanos> interval;
  bool keep_intervals = false;  // The first ones, up to a limit on their figures.
};

// Counts until the Supervisor says that it is over. `child` is the plan's command, or null.
//
// While it counts, `result.intervals` holds only the interval that the observer is being told of. Without a command,
// counting also ends when `has_reader` then returns false.
void run_stat(const StatPlan& plan, Child* child, StatResult& result, Observer& observer,
              const std::function<bool()>& has_reader);

}  // namespace rackgauge::cpu
