// `rackgauge stat`.
#pragma once

#include "counting/child.h"
#include "counting/listings.h"
#include "result/cpu.h"

namespace rackgauge::cpu {

inline constexpr size_t kMaxKeptFigures = 2'000'000;

struct StatPlan {
  CatalogSources sources;
  // With neither, a few of the kernel's and the CPU's are counted.
  std::vector<std::string> event_lists;
  std::vector<std::string> metrics;
  // The target. With none of these it is the command.
  std::vector<pid_t> pids;
  std::vector<pid_t> tids;
  std::optional<std::string> cgroup;
  CpuList cpus;
  bool all_cpus = false;

  std::vector<std::string> command;
  std::optional<Nanos> interval;
  std::optional<Nanos> duration;
  bool keep_intervals = false;  // The first ones, up to kMaxKeptFigures in all.
};

// Counts until the command or the target's tasks end, the time is up, or a signal asks. `child` is the plan's command,
// or null. Signals that it has not had too are passed on to it, and it decides whether to end. The calling thread must
// be the only one.
//
// While it counts, `result.intervals` holds only the interval that the observer is being told of. Without a command,
// counting also ends when `has_reader` then returns false.
void run_stat(const StatPlan& plan, Child* child, StatResult& result, Observer& observer,
              const std::function<bool()>& has_reader);

}  // namespace rackgauge::cpu
