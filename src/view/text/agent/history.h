// The agent's samples, and PyTorch's processes and traces, for people.
#pragma once

#include "agent/traces/pytorch.h"
#include "view/text/style.h"

namespace rackgauge::agent {

// Every series, and then each source's state.
std::string sample_table(const Round& round, Style style);
std::string process_table(std::span<const Process> processes, Style style);
std::string outcome_lines(std::span<const TraceOutcome> outcomes, Style style);

}  // namespace rackgauge::agent
