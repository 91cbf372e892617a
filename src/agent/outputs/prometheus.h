#pragma once

#include "agent/round.h"
#include "sources/source.h"

namespace rackgauge::agent {

// The series in which the agent speaks of its sources.
void add_health(const Round& latest, sources::Reading& own);

// In the text format, version 0.0.4.
void append_prometheus(const sources::Sample& sample, std::string& text);

}  // namespace rackgauge::agent
