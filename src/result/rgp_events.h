// Everything in a GPU capture that has a time, for views that draw it. The rows are decoded while they are walked, and
// each lasts only for the call that it is handed to.
#pragma once

#include "result/rgp.h"

namespace rackgauge {

struct RgpSample {
  Nanos time = 0;
  double value = 0;
};

// One instruction of one wave. It issued after its stall.
struct RgpInstruction {
  std::string_view text;
  uint64_t address = 0;
  Nanos start_ns = 0;
  Nanos end_ns = 0;
  uint64_t start_cycle = 0;
  uint64_t latency_cycles = 0;
  uint64_t stall_cycles = 0;
};

struct RgpWaveInstructions {
  unsigned shader_array = 0;
  unsigned unit = 0;
  unsigned simd = 0;
  unsigned slot = 0;
  Rows<RgpInstruction> instructions;  // In the order of the code's run. Neighbours may overlap.
};

// One shader engine's part in a trace.
struct RgpEngineTrace {
  unsigned shader_engine = 0;
  std::string_view unit_name;  // "CU" or "WGP".
  Nanos start = 0;
  Rows<RgpWave> waves;  // In the order of their ends.
  std::vector<Nanos> token_losses;
  Rows<RgpWaveInstructions> followed_waves;
};

// One thread trace. A capture may hold many.
struct RgpTrace {
  Nanos start = 0;
  Rows<RgpEvent> events;  // In the order of their starts.
  Rows<RgpEngineTrace> engines;
  Rows<RgpSample> shader_mhz;  // Between real-time tokens.
};

// A submission, a semaphore's signal or wait, or a present.
struct RgpQueueEvent {
  std::string_view name;
  uint64_t queue = 0;
  std::string_view queue_type;
  uint64_t frame = 0;
  std::optional<Nanos> cpu_time;  // When it was called.
  std::optional<Nanos> gpu_start;
  Nanos gpu_end = 0;  // Only a submission ends later than it starts.
};

struct RgpCounterSamples {
  std::string_view name;
  std::string_view unit;
  Rows<RgpSample> samples;
};

struct RgpEvents {
  std::string device;
  bool is_on_host_clock = false;  // The times are the host's CLOCK_MONOTONIC.
  Rows<RgpTrace> traces;
  RgpTiming timing;                  // Known once `traces` has been walked.
  Rows<RgpQueueEvent> queue_events;  // In the order of their starts on the GPU.
  Rows<RgpCounterSamples> counters;
};

}  // namespace rackgauge
