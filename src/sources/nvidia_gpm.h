#pragma once

#include "sources/nvml_library.h"
#include "sources/source.h"

namespace rackgauge::sources {

// GPU Performance Monitoring, of Hopper and later: the activity of SMs, memory and links between two snapshots.
class GpmSampler {
 public:
  // Takes the result of each NVML call, and returns whether it succeeded.
  using Check = std::function<bool(nvml::Result)>;

  explicit GpmSampler(NvmlLibrary& library) : library_(library) {}
  GpmSampler(const GpmSampler&) = delete;
  GpmSampler& operator=(const GpmSampler&) = delete;
  ~GpmSampler();

  // Adds the GPU's series under the label `gpu`. Returns false if it has no GPM.
  bool read(nvml::Device device, const std::string& uuid, std::string_view gpu, const Check& worked, ScrapeContext& in);
  // Another profiler is using the counters, so the last snapshot no longer holds.
  void pause(const std::string& uuid) { gpus_[uuid].taken_at = 0; }

 private:
  struct Snapshots {
    std::array<nvml::GpmSample, 2> samples{};
    Nanos taken_at = 0;
    std::vector<std::optional<double>> figures;
  };

  bool refresh(nvml::Device device, Snapshots& pair, const Check& worked);

  NvmlLibrary& library_;
  std::map<std::string, Snapshots> gpus_;  // By UUID.
  nvml::GpmQuery query_;
};

}  // namespace rackgauge::sources
