#include "sources/nvidia_gpm.h"

#include <thread>

#include "base/units.h"

namespace rackgauge::sources {
namespace {

// The GPU refreshes these counters every 100 ms.
constexpr Nanos kShortestGpmPeriod = 110 * kMillisecond;

struct GpmFigure {
  nvml::GpmMetricId id;
  const char* name;
  double factor;  // From percent, or MiB/s.
};

constexpr auto kGpmFigures = std::to_array<GpmFigure>({
    {nvml::kGraphics, "rackgauge_nvidia_engine_active_ratio", 0.01},
    {nvml::kSm, "rackgauge_nvidia_sm_active_ratio", 0.01},
    {nvml::kSmOccupancy, "rackgauge_nvidia_sm_occupancy_ratio", 0.01},
    {nvml::kTensor, "rackgauge_nvidia_tensor_active_ratio", 0.01},
    {nvml::kDram, "rackgauge_nvidia_memory_bandwidth_ratio", 0.01},
    {nvml::kFp64, "rackgauge_nvidia_fp64_active_ratio", 0.01},
    {nvml::kFp32, "rackgauge_nvidia_fp32_active_ratio", 0.01},
    {nvml::kFp16, "rackgauge_nvidia_fp16_active_ratio", 0.01},
    {nvml::kPcieTx, "rackgauge_nvidia_pcie_transmit_bytes_per_second", kMiB},
    {nvml::kPcieRx, "rackgauge_nvidia_pcie_receive_bytes_per_second", kMiB},
    {nvml::kNvlinkTx, "rackgauge_nvidia_nvlink_transmit_bytes_per_second", kMiB},
    {nvml::kNvlinkRx, "rackgauge_nvidia_nvlink_receive_bytes_per_second", kMiB},
});

}  // namespace

GpmSampler::~GpmSampler() {
  for (const auto& [device, pair] : gpus_) {
    for (nvml::GpmSample sample : pair.samples) {
      if (sample != nullptr) NVML_CALL(library_, nvmlGpmSampleFree, sample);
    }
  }
}

bool GpmSampler::take_snapshot(NvidiaReader& reader, Snapshots& pair) {
  pair.taken_at = 0;
  for (nvml::GpmSample& sample : pair.samples) {
    if (sample == nullptr && !reader.worked(NVML_CALL(library_, nvmlGpmSampleAlloc, &sample))) return false;
  }
  std::swap(pair.samples[0], pair.samples[1]);
  if (!reader.worked(NVML_CALL(library_, nvmlGpmSampleGet, reader.device(), pair.samples[1]))) return false;
  pair.taken_at = monotonic_ns();
  return true;
}

bool GpmSampler::begin(NvidiaReader& reader) {
  Snapshots& pair = gpus_[reader.device()];
  if (pair.taken_at != 0) return true;
  const auto support = NVML_ASK(reader, nvml::GpmSupport, nvmlGpmQueryDeviceSupport);
  if (!support || support->is_supported == 0) return false;
  pair.figures.reset();
  take_snapshot(reader, pair);
  return true;
}

GpmFigures GpmSampler::read(NvidiaReader& reader) {
  Snapshots& pair = gpus_[reader.device()];
  if (pair.taken_at == 0) return {};
  if (const Nanos early = pair.taken_at + kShortestGpmPeriod - monotonic_ns(); early > 0) {
    if (pair.figures) return *pair.figures;
    std::this_thread::sleep_for(std::chrono::nanoseconds(early));
  }
  GpmFigures& figures = pair.figures.emplace();
  if (!take_snapshot(reader, pair)) return {};
  query_.count = kGpmFigures.size();
  query_.earlier = pair.samples[0];
  query_.later = pair.samples[1];
  for (size_t index = 0; index < kGpmFigures.size(); ++index) query_.metrics[index] = {.id = kGpmFigures[index].id};
  if (!reader.worked(NVML_CALL(library_, nvmlGpmMetricsGet, &query_))) return {};
  for (size_t index = 0; index < kGpmFigures.size(); ++index) {
    if (query_.metrics[index].result == nvml::kSuccess)
      figures.push_back({kGpmFigures[index].name, query_.metrics[index].value * kGpmFigures[index].factor});
  }
  return figures;
}

}  // namespace rackgauge::sources
