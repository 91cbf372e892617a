// The agent's readings of NVIDIA's GPUs, from one start of NVML.
#pragma once

#include "sources/nvidia_gpm.h"
#include "sources/source.h"

namespace rackgauge::sources {

struct NvidiaGpuReading {
  node::NvidiaGpu health;
  bool is_up = false;
  std::optional<unsigned> minor;
  std::vector<std::string> mig_uuids;
  std::optional<nvml::Utilization> busy;
  std::optional<nvml::Memory> memory;
  std::optional<unsigned> sm_megahertz;
  std::optional<unsigned> memory_megahertz;
  std::optional<unsigned> milliwatts;
  std::optional<nvml::Count> millijoules;
  std::map<unsigned, std::optional<double>> memory_by_pid;
  GpmFigures activity;
};

struct NvidiaProblem {
  SourceState state = SourceState::kAbsent;
  std::string reason;
};

struct NvidiaReading {
  // Whether some GPU is down, or waits for a reset to repair its memory.
  bool expects_reset() const;

  Nanos taken_at = 0;
  std::string driver_version;
  std::vector<NvidiaGpuReading> gpus;   // By NVML's index.
  std::vector<NvidiaProblem> problems;  // Of single queries.
};

// For `gpu` of "GPU 3", or "" for the library as a whole.
NvidiaProblem nvidia_problem(NvmlLibrary& library, std::string_view gpu, nvml::Result result);

// NVML, from its start to its stop. No GPU can be reset while one exists.
class NvidiaSession {
 public:
  explicit NvidiaSession(NvmlLibrary& library);
  NvidiaSession(const NvidiaSession&) = delete;
  NvidiaSession& operator=(const NvidiaSession&) = delete;
  ~NvidiaSession();

  // Returns the failure of the library as a whole, if any.
  nvml::Result read(NvidiaReading& reading);

 private:
  void read_nvlinks(std::vector<NvidiaReader>& readers);

  NvmlLibrary& library_;
  nvml::Result started_;
  std::optional<GpmSampler> gpm_;
  std::vector<std::vector<node::NvLink>> nvlinks_;  // By GPU, as they were last read.
  Nanos nvlinks_due_ = 0;
};

void add_nvidia_up(size_t index, bool is_up, ScrapeContext& in);
void add_nvidia_series(const NvidiaReading& reading, ScrapeContext& in);

}  // namespace rackgauge::sources
