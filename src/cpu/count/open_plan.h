#pragma once

#include "cpu/count/plan.h"
#include "cpu/count/readers.h"
#include "cpu/count/target.h"

namespace rackgauge::cpu {

// A group as the kernel took it, on one attach point.
struct OpenGroup {
  AttachPoint place;
  std::vector<size_t> counters;
  std::vector<Fd> descriptors;
  std::vector<DirectReader> direct;  // Empty, or one for each.
  std::optional<UncoreReader> uncore;
  bool starts_at_exec = false;
};

struct OpenPlan {
  // Opens what it can. A counter that is refused anywhere is closed everywhere, since a part of a sum misleads.
  static OpenPlan open(const CountingPlan& plan, const Target& target, const SystemFiles& files, Kernel& kernel);

  std::vector<OpenGroup> groups;
  // For each of the plan's counters:
  std::vector<std::optional<Obstacle>> obstacles;
  std::vector<bool> user_mode_only;  // The kernel's part is forbidden.
  std::vector<bool> split;           // Its group would have got no time, since other programs hold counters.
};

}  // namespace rackgauge::cpu
