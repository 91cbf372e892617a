// Asks PyTorch processes for a trace, through the agent, and waits for their files. The agent itself touches none.
#pragma once

#include "agent/client.h"
#include "base/observer.h"

namespace rackgauge::agent {

struct PytorchPlan {
  std::string socket;  // Empty for the usual one.
  Selection selection;
  std::string output;  // From kineto_output_path(). Each process puts its pid before the ".json".
  Nanos duration = 500 * kMillisecond;
  std::optional<uint64_t> iterations;  // In place of a duration.
  std::optional<Nanos> warmup;
  std::optional<Nanos> timeout;
  bool record_shapes = false;
  bool profile_memory = false;
  bool with_stacks = false;
  bool with_flops = false;
  bool with_modules = false;
};

// An absolute name that ends in .json, for a file or in a folder. Throws a usage error if Kineto cannot take it.
std::string kineto_output_path(std::string_view name);

// Throws if no process matches. The result has what is known by then also if it is interrupted.
void trace_pytorch(const PytorchPlan& plan, TracePytorchResult& result, Observer& observer);

}  // namespace rackgauge::agent
