#pragma once

#include "result/agent.h"
#include "result/pytorch.h"
#include "view/text/terminal.h"

namespace rackgauge {

class SavedFile;

// Every series, and then the sources' states. A recorded line is headed by its host and time.
void print(const AgentSample& sample, Terminal& terminal);
// Each line of a recording, or the one document of `agent --once`.
void print_recording(const SavedFile& file, Terminal& terminal);

void print(const TraceListResult& result, Terminal& terminal);
void print(const TracePytorchResult& result, Terminal& terminal);

}  // namespace rackgauge
