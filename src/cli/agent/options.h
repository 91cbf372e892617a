// The parts of the agent's command line.
#pragma once

#include "agent/agent.h"
#include "base/options.h"

namespace rackgauge::cli {

inline const sources::SourceInfo* parse_source(std::string_view name) {
  return &find_named(sources::all_sources(), name);
}

void declare_job_options(Options& options, sources::JobSettings& jobs);

// Each `complete` is called once the config file has been read, and not for --once.
void declare_otlp(Options& options, agent::OtlpSettings& otlp);
void complete_otlp(agent::OtlpSettings& otlp, const Options& options);
void declare_recording(Options& options, agent::RecordingSettings& recording);
void complete_recording(agent::RecordingSettings& recording, const Options& options);

}  // namespace rackgauge::cli
