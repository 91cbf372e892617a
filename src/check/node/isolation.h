#pragma once

#include "check/node/registry.h"

namespace rackgauge::node {

// Runs the probes together, each in a child process, and stores what they found. A thread would not do: one that is
// stuck in a driver keeps its process from exiting, and a library that crashes takes the process with it.
//
// A probe that hangs or crashes in a step is killed, and run again without that step. One that has not finished by
// `deadline` is recorded as unread. The caller must have no other threads.
void run_probes(std::span<const Probe* const> probes, const CheckPlan& plan, Deadline deadline, NodeResult& result);

}  // namespace rackgauge::node
