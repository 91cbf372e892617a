// Asks PyTorch processes for a trace, through the agent, and waits for their files. The agent itself touches none.
#pragma once

#include <filesystem>

#include "agent/client.h"
#include "agent/round.h"

namespace rackgauge::agent {

struct PytorchPlan {
  Selection selection;
  std::string output;  // Absolute, and ending in .json. Each process puts its pid before that.
  Nanos duration = 0;
  uint64_t iterations = 0;  // In place of a duration.
  std::optional<Nanos> warmup;
  std::vector<std::string> switches;  // Keys of Kineto's config to turn on.
  Nanos timeout = 0;
};

struct TraceOutcome {
  Process process;
  std::string trace_id;  // Empty if it was not asked.
  std::string file;      // Empty if none was written.
  uint64_t bytes = 0;
  std::string note;  // Why not, or what is odd about it.
};

// Throws if no process matches. `outcomes` has what is known by then also if it is interrupted.
void trace_pytorch(const Client& agent, const PytorchPlan& plan, const Log& progress,
                   std::vector<TraceOutcome>& outcomes);

}  // namespace rackgauge::agent
