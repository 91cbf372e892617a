// One run of `rackgauge stat`.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cpu/count/child.h"
#include "cpu/count/meter.h"

namespace rackgauge::cpu {

struct StatPlan {
  std::optional<Nanos> interval;
  std::optional<Nanos> duration;
  std::vector<pid_t> watched;  // Without a command, counting ends when all of these have.
  bool keep_intervals = false;
  bool counts_the_command = false;
};

inline constexpr size_t kMaxKeptFigures = 2'000'000;

struct StatResult {
  std::string target;
  std::vector<std::string> command;
  Nanos start_monotonic_ns = 0;
  Nanos start_unix_ns = 0;
  Interval total;
  std::vector<Interval> intervals;  // The first ones, up to kMaxKeptFigures.
  size_t intervals_dropped = 0;
  std::optional<ExitInfo> exit_info;
  std::optional<Error> failure;
  bool interrupted = false;
};

// Counts until the command or the watched tasks end, the time is up, or a signal asks. Signals that the command has
// not had too are passed on to it, and it decides whether to end. The calling thread must be the only one.
// Without a command, it also ends when `on_interval` returns false, for nobody is listening.
void run_stat(Meter& meter, Child* child, const StatPlan& plan, const SystemFiles& files, StatResult& result,
              const std::function<bool(const Interval&)>& on_interval);

}  // namespace rackgauge::cpu
