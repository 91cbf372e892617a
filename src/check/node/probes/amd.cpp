// Reads the amdgpu driver's files for each of its GPUs.
#include <thread>

#include "check/node/registry.h"
#include "inventory/amdgpu_metrics.h"
#include "inventory/amdgpu_ras.h"

namespace rackgauge::node {
namespace {

using inventory::AmdgpuMetrics;
using inventory::kAmdgpuThrottlers;

constexpr uint64_t kAcceleratorBaseClass = 0x12;
// The firmware ticks each millisecond, so this gives a share to the nearest percent.
constexpr std::chrono::milliseconds kAmdThrottleWindow{100};
// A greater rise means that the firmware was restarted between the readings.
constexpr uint32_t kMostTicksInAWindow = 1U << 24;
constexpr const char* kAmdRecoveryRemedy = "see dmesg for amdgpu, and check again once the GPU has been reset";

std::string amd_folder(const Reader& in, const AmdGpu& gpu) {
  return fmt::format("{}bus/pci/devices/{}/", in.sys, gpu.pci);
}

bool amd_gpu_sleeps(Reader& in, const AmdGpu& gpu) {
  return in.text_if_any(amd_folder(in, gpu) + "power/runtime_status").value_or("").starts_with("suspend");
}

void read_amd_ras_counts(Reader& in, const std::string& folder, AmdRas& ras) {
  for (const std::string& file : in.names_in(folder)) {
    const std::string block(inventory::ras_block_of(file));
    const std::optional<std::string> text = block.empty() ? std::nullopt : in.text(folder + file);
    if (!text) continue;
    if (const std::optional<inventory::RasCounts> counts = inventory::parse_ras_counts(*text)) {
      ras.uncorrected[block] = counts->uncorrected;
      ras.corrected[block] = counts->corrected;
      if (counts->deferred) ras.deferred[block] = *counts->deferred;
    } else if (*text == inventory::kRasInaccessible) {
      return in.cannot_read(folder, "cannot be queried while the driver starts or recovers the GPU",
                            kAmdRecoveryRemedy);
    } else {
      in.damaged(folder + file, *text);
    }
  }
}

// The driver has the list in memory, so this wakes nothing.
void read_amd_bad_pages(Reader& in, const std::string& path, AmdRas& ras) {
  const std::optional<std::string> text = in.bytes(path, inventory::kLongestBadPageList + 1);
  if (!text) return;
  const auto pages = text->size() > inventory::kLongestBadPageList ? std::nullopt : inventory::parse_bad_pages(*text);
  if (!pages) return in.damaged(path, *text);
  ras.retired_pages = pages->retired;
  ras.pending_pages = pages->pending;
  ras.failed_pages = pages->failed;
}

// For each GPU of the hive, how many links lead to it, as in "00 01 01 01".
void read_xgmi_links_found(Reader& in, const std::string& path, AmdXgmi& xgmi) {
  const std::string text = in.text(path).value_or("");
  if (text.empty()) return;
  uint64_t sum = 0;
  for (const std::string_view word : split(text, ' ')) {
    const std::optional<uint8_t> links = parse_number<uint8_t>(word, 16);
    if (!links) return in.damaged(path, text);
    sum += *links;
  }
  xgmi.links_found = sum;
}

std::optional<AmdgpuMetrics> read_amd_metrics(Reader& in, const AmdGpu& gpu) {
  const std::string path = amd_folder(in, gpu) + "gpu_metrics";
  in.purpose({"amd-xgmi", "amd-throttling", "amd-pcie"}, {gpu.pci});
  const std::optional<std::string> bytes = in.bytes(path, inventory::kLongestAmdgpuMetrics);
  if (!bytes) return std::nullopt;
  std::optional<AmdgpuMetrics> metrics = inventory::parse_amdgpu_metrics(*bytes);
  if (!metrics)
    in.cannot_read(path, fmt::format("is cut short or damaged, at {}", counted(bytes->size(), "byte")),
                   kAmdRecoveryRemedy);
  return metrics;
}

void store_amd_metrics(const AmdgpuMetrics& metrics, AmdGpu& gpu) {
  gpu.metrics_revision = metrics.revision;
  gpu.has_unknown_metrics = !metrics.is_known;
  gpu.xgmi.lanes = metrics.xgmi_lanes;
  gpu.xgmi.gbit_per_s = metrics.xgmi_gbit_per_s;
  for (unsigned link = 0; link < metrics.xgmi_link_is_up.size(); ++link) {
    const AmdgpuMetrics::Figure is_up = metrics.xgmi_link_is_up[link];
    if (is_up) gpu.xgmi.links_up = gpu.xgmi.links_up.value_or(0) + (is_up == 0U ? 0 : 1);
    if (is_up == 0U) gpu.xgmi.links_down.push_back(link);
  }
  for (size_t index = 0; index < metrics.pcie_errors.size(); ++index) {
    if (const auto count = metrics.pcie_errors.at(index))
      gpu.pcie_errors[std::string(inventory::kAmdgpuPcieErrors.at(index))] = *count;
  }
  if (!metrics.is_throttled && !metrics.ticks) return;
  gpu.throttling = {.ticks = metrics.ticks};
  for (size_t index = 0; index < kAmdgpuThrottlers.size(); ++index) {
    if (const auto ticks = metrics.throttled_ticks.at(index))
      gpu.throttling->throttled_ticks[std::string(kAmdgpuThrottlers.at(index))] = *ticks;
  }
}

// Returns its gpu_metrics, if they were read.
std::optional<AmdgpuMetrics> read_amd_gpu(Reader& in, AmdGpu& gpu) {
  const std::string folder = amd_folder(in, gpu);
  in.purpose({"firmware"}, {gpu.pci});
  gpu.model = in.text_if_any(folder + "product_name").value_or("");
  gpu.vbios = in.text_if_any(folder + "vbios_version").value_or("");
  gpu.unique_id = in.text_if_any(folder + "unique_id").value_or("");
  in.purpose({"amd-ras"}, {gpu.pci});
  gpu.is_suspended |= amd_gpu_sleeps(in, gpu);
  if (in.exists(folder + "ras")) {
    read_amd_bad_pages(in, folder + "ras/gpu_vram_bad_pages", gpu.ras.emplace());
    if (!gpu.is_suspended) read_amd_ras_counts(in, folder + "ras/", *gpu.ras);
  }
  gpu.is_for_compute = gpu.ras || in.count(folder + "class").value_or(0) >> 16 == kAcceleratorBaseClass;
  in.purpose({"amd-xgmi"}, {gpu.pci});
  if (gpu.is_for_compute) read_xgmi_links_found(in, folder + "xgmi_num_links", gpu.xgmi);
  if (gpu.is_suspended) return std::nullopt;

  in.purpose({"pcie-links"}, {gpu.pci});
  if (const auto percent = parse_number<unsigned>(in.text_if_any(folder + "gpu_busy_percent").value_or(""));
      percent && *percent <= 100)
    gpu.busy_ratio = *percent / 100.0;
  if (!gpu.is_for_compute) return std::nullopt;
  std::optional<AmdgpuMetrics> metrics = read_amd_metrics(in, gpu);
  if (metrics) store_amd_metrics(*metrics, gpu);
  if (!gpu.pcie_errors.contains("replays")) {
    in.purpose({"amd-pcie"}, {gpu.pci});
    if (const auto replays = in.count(folder + "pcie_replay_count")) gpu.pcie_errors["replays"] = *replays;
  }
  return metrics;
}

// Whether a throttler other than the power limit acts now, or ever has.
bool may_be_throttled(const AmdgpuMetrics& metrics) {
  for (size_t index = 0; index < kAmdgpuThrottlers.size(); ++index) {
    const bool acts = metrics.is_throttled ? metrics.is_throttled->at(index)
                                           : metrics.ticks && metrics.throttled_ticks.at(index) > 0U;
    if (acts && kAmdgpuThrottlers.at(index) != inventory::kAmdgpuPowerThrottler) return true;
  }
  return false;
}

void store_throttled_shares(const AmdgpuMetrics& first, const AmdgpuMetrics& last, AmdThrottling& throttling) {
  const auto rise = [](AmdgpuMetrics::Figure from, AmdgpuMetrics::Figure to) {
    return from && to ? static_cast<uint32_t>(*to - *from) : 0U;
  };
  const uint32_t ticks = rise(first.ticks, last.ticks);
  for (size_t index = 0; index < kAmdgpuThrottlers.size(); ++index) {
    if (kAmdgpuThrottlers.at(index) == inventory::kAmdgpuPowerThrottler) continue;
    const std::string name(kAmdgpuThrottlers.at(index));
    if (first.is_throttled && last.is_throttled) {
      throttling.shares_now[name] = first.is_throttled->at(index) && last.is_throttled->at(index) ? 1 : 0;
    } else if (ticks > 0 && ticks < kMostTicksInAWindow && first.throttled_ticks.at(index) &&
               last.throttled_ticks.at(index)) {
      throttling.shares_now[name] = std::min(
          1.0, static_cast<double>(rise(first.throttled_ticks.at(index), last.throttled_ticks.at(index))) / ticks);
    }
  }
}

}  // namespace

std::vector<AmdGpu> probe_amd(Reader& in) {
  std::vector<AmdGpu> gpus;
  std::map<size_t, AmdgpuMetrics> suspects;
  for (const PciFunction& function : in.known.pci) {
    if (function.role != PciRole::kGpu || function.driver != "amdgpu" || !function.answers) continue;
    AmdGpu& gpu = gpus.emplace_back(AmdGpu{.pci = function.pci, .is_suspended = function.is_suspended});
    const std::optional<AmdgpuMetrics> metrics = read_amd_gpu(in, gpu);
    if (metrics && may_be_throttled(*metrics)) suspects.emplace(gpus.size() - 1, *metrics);
  }
  // Only a second reading tells throttling that goes on from throttling that is past. Other nodes do not wait for it.
  if (!suspects.empty()) std::this_thread::sleep_for(kAmdThrottleWindow);
  for (const auto& [index, first] : suspects) {
    if (const std::optional<AmdgpuMetrics> last = read_amd_metrics(in, gpus[index]))
      store_throttled_shares(first, *last, *gpus[index].throttling);
  }
  return gpus;
}

}  // namespace rackgauge::node
