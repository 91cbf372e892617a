#pragma once

#include "agent/sample_batch.h"
#include "sources/source.h"

namespace rackgauge::agent {

// Adds the rackgauge_source_* series: each source's state and cost.
void add_health(const SampleBatch& latest, sources::ScrapeContext& own);

// Appends the sample in the text exposition format, version 0.0.4.
void append_prometheus(const sources::Sample& sample, std::string& text);

}  // namespace rackgauge::agent
