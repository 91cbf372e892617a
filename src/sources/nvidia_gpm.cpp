#include "sources/nvidia_gpm.h"

#include "base/units.h"

namespace rackgauge::sources {
namespace {

using namespace nvml;

// The GPU refreshes these counters every 100 ms.
constexpr Nanos kShortestGpmPeriod = 110 * kMillisecond;

struct GpmFigure {
  GpmMetricId id;
  const char* name;
  double factor;  // From percent, or MiB/s.
};

constexpr auto kGpmFigures = std::to_array<GpmFigure>({
    {kGraphics, "rackgauge_nvidia_engine_active_ratio", 0.01},
    {kSm, "rackgauge_nvidia_sm_active_ratio", 0.01},
    {kSmOccupancy, "rackgauge_nvidia_sm_occupancy_ratio", 0.01},
    {kTensor, "rackgauge_nvidia_tensor_active_ratio", 0.01},
    {kDram, "rackgauge_nvidia_memory_bandwidth_ratio", 0.01},
    {kFp64, "rackgauge_nvidia_fp64_active_ratio", 0.01},
    {kFp32, "rackgauge_nvidia_fp32_active_ratio", 0.01},
    {kFp16, "rackgauge_nvidia_fp16_active_ratio", 0.01},
    {kPcieTx, "rackgauge_nvidia_pcie_transmit_bytes_per_second", kMiB},
    {kPcieRx, "rackgauge_nvidia_pcie_receive_bytes_per_second", kMiB},
    {kNvlinkTx, "rackgauge_nvidia_nvlink_transmit_bytes_per_second", kMiB},
    {kNvlinkRx, "rackgauge_nvidia_nvlink_receive_bytes_per_second", kMiB},
});

}  // namespace

GpmSampler::~GpmSampler() {
  for (const auto& [uuid, pair] : gpus_) {
    for (GpmSample sample : pair.samples) {
      if (sample != nullptr) NVML_CALL(library_, nvmlGpmSampleFree, sample);
    }
  }
}

bool GpmSampler::read(Device device, const std::string& uuid, std::string_view gpu, const Check& worked,
                      ScrapeContext& in) {
  Snapshots& pair = gpus_[uuid];
  if (monotonic_ns() - pair.taken_at >= kShortestGpmPeriod && !refresh(device, pair, worked)) return false;
  for (size_t index = 0; index < pair.figures.size(); ++index) {
    in.add({kGpmFigures[index].name, kGauge, "From the GPU's counters, over the last period"}, {{"gpu", gpu}},
           scaled(pair.figures[index], kGpmFigures[index].factor));
  }
  return true;
}

bool GpmSampler::refresh(Device device, Snapshots& pair, const Check& worked) {
  const bool has_earlier = std::exchange(pair.taken_at, 0) != 0;
  pair.figures.assign(kGpmFigures.size(), std::nullopt);
  GpmSupport support;
  if (!worked(NVML_CALL(library_, nvmlGpmQueryDeviceSupport, device, &support)) || support.is_supported == 0)
    return false;
  for (GpmSample& sample : pair.samples) {
    if (sample == nullptr && !worked(NVML_CALL(library_, nvmlGpmSampleAlloc, &sample))) return true;
  }
  std::swap(pair.samples[0], pair.samples[1]);
  if (!worked(NVML_CALL(library_, nvmlGpmSampleGet, device, pair.samples[1]))) return true;
  pair.taken_at = monotonic_ns();
  query_.count = kGpmFigures.size();
  query_.earlier = pair.samples[0];
  query_.later = pair.samples[1];
  for (size_t index = 0; index < kGpmFigures.size(); ++index) query_.metrics[index] = {.id = kGpmFigures[index].id};
  if (!has_earlier || !worked(NVML_CALL(library_, nvmlGpmMetricsGet, &query_))) return true;
  for (size_t index = 0; index < kGpmFigures.size(); ++index) {
    if (query_.metrics[index].result == kSuccess) pair.figures[index] = query_.metrics[index].value;
  }
  return true;
}

}  // namespace rackgauge::sources
