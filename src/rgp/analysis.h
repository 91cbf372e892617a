// Decodes all the streams of a capture, in parallel, and hands on one trace at a time, so that memory does not
// grow with their number.
#pragma once

#include "rgp/progress.h"
#include "rgp/sqtt/tally.h"
#include "rgp/trace.h"

namespace rackgauge::rgp {

class KernelTable;

struct AnalysisOptions {
  uint64_t shader_hz = 0;  // The user's, for traces that have no real-time tokens.
  bool keep_every_event = false;
  bool keep_waves = false;
  KernelTable* kernels = nullptr;  // If set, waves are followed through their code, and every event is kept.
  size_t kept_instructions = 0;    // With that, how many of each shader engine's go into its segments.
  std::function<void(const Trace&)> on_trace;
  Progress progress;
};

struct Analysis {
  std::vector<StreamTally> streams;  // As in Contents::streams.
  TokenTally tokens;
  std::optional<uint64_t> recovered_hz;
  Timing timing;
  Problems problems;  // The container's too.
};

// Throws only on Ctrl-C, or what the callbacks throw.
Analysis analyse(const Contents& contents, const AnalysisOptions& options);

}  // namespace rackgauge::rgp
