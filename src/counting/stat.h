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
  size_t detail = 0;  // How many of the sets that perf's -d adds.
  bool counts_nothing = false;
  Subject subject;
  bool by_cpu = false;
  std::optional<Nanos> interval;
  std::optional<uint64_t> most_intervals;
  bool keep_intervals = false;   // The first ones, up to a limit on their figures.
  std::optional<Nanos> timeout;  // Of the command.
  uint64_t repeat = 1;
  std::string field_separator;
};

struct StatHooks {
  std::function<Child()> make_child;  // For each run of the plan's command.
  std::function<bool()> has_reader;   // Without a command, counting ends if an interval has none.
};

// Counts until the Supervisor says that it is over, as often as the plan asks.
//
// While it counts, `result.intervals` holds only the interval that the observer is being told of.
void run_stat(const StatPlan& plan, StatResult& result, Observer& observer, const StatHooks& hooks);

}  // namespace rackgauge::cpu
