#pragma once

#include "base/time.h"
#include "sources/nvidia_health.h"

namespace rackgauge::sources {

// Values by the names of their series.
using GpmFigures = std::vector<Named<double>>;

// GPU Performance Monitoring, of Hopper and later: the activity of SMs, memory and links between two snapshots.
// Snapshots belong to one start of NVML, so this must end before NVML is stopped.
class GpmSampler {
 public:
  explicit GpmSampler(NvmlLibrary& library) : library_(library) {}
  GpmSampler(const GpmSampler&) = delete;
  GpmSampler& operator=(const GpmSampler&) = delete;
  ~GpmSampler();

  // Takes the GPU's first snapshot, unless it has one. Returns false if it has no GPM.
  bool begin(NvidiaReader& reader);
  // The activity since the previous snapshot. The first call waits until the counters have moved on, and a later call
  // that comes too soon repeats the figures.
  GpmFigures read(NvidiaReader& reader);

 private:
  struct Snapshots {
    std::array<nvml::GpmSample, 2> samples{};  // The later one is last.
    Nanos taken_at = 0;
    std::optional<GpmFigures> figures;
  };

  bool take_snapshot(NvidiaReader& reader, Snapshots& pair);

  NvmlLibrary& library_;
  std::map<nvml::Device, Snapshots> gpus_;
  nvml::GpmQuery query_;
};

}  // namespace rackgauge::sources
