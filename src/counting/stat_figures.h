// What `stat` counts, and its figures as a result holds them.
#pragma once

#include "counting/stat.h"
#include "cpu/count/meter.h"

namespace rackgauge::cpu {

struct Selection {
  std::vector<EventGroup> groups;
  std::vector<Metric> metrics;
};

// Throws a usage error for a name that the catalog lacks.
Selection select_figures(const StatPlan& plan, const Target& target, const Catalog& catalog, EventTables& tables,
                         Observer& observer);

StatInterval as_stored(Interval interval);

// The kernel takes the counters off a process when it runs a setuid program, and they then read next to nothing.
// `enabled_s` is the CPU time for which they were on.
void check_coverage(std::optional<double> enabled_s, const CountedCommand& exit_info, Interval& total);

}  // namespace rackgauge::cpu
