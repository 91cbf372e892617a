// Finds versions that differ among like devices, or from the baseline. Skew alone breaks nothing, so it is a warning.
#include <fmt/format.h>

#include "check/node/like_ports.h"
#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

constexpr const char* kSkewRemedy =
    "install the same version everywhere, or save a new baseline if the change is intended";

struct DeviceVersion {
  About about;
  std::string model;  // Devices of one model should have one version.
  std::string what;
  std::string version;
  std::string in_baseline;
};

template <typename VendorGpu>
void add_vbios(Findings& out, std::span<const VendorGpu> gpus, std::span<const VendorGpu> before,
               std::vector<DeviceVersion>& versions) {
  for (const VendorGpu& gpu : gpus) {
    const PciFunction* const function = out.node.function(gpu.pci);
    const auto same = std::ranges::find(before, gpu.pci, &VendorGpu::pci);
    versions.push_back({out.function(gpu.pci), function == nullptr ? gpu.model : function->id, "VBIOS", gpu.vbios,
                        same == before.end() ? "" : same->vbios});
  }
}

std::vector<DeviceVersion> list_versions(Findings& out) {
  static const Inventory kNoBaseline;
  const Inventory& node = out.node;
  const Inventory& baseline = out.baseline == nullptr ? kNoBaseline : *out.baseline;
  std::vector<DeviceVersion> versions;
  for (const Adapter& adapter : node.adapters) {
    const PciFunction* const function = node.function(adapter.pci);
    if (function == nullptr) continue;
    const Adapter* const before = counterpart(adapter, &baseline);
    versions.push_back({out.adapter(adapter), function->id + adapter.board_id, "firmware", adapter.firmware,
                        before == nullptr ? "" : before->firmware});
    versions.push_back(
        {out.adapter(adapter), adapter.name, "board", adapter.board_id, before == nullptr ? "" : before->board_id});
  }
  const NvidiaDriver nvidia = node.nvidia.value_or(NvidiaDriver());
  const NvidiaDriver nvidia_before = baseline.nvidia.value_or(NvidiaDriver());
  add_vbios<NvidiaGpu>(out, nvidia.gpus, nvidia_before.gpus, versions);
  add_vbios<AmdGpu>(out, node.amd_gpus, baseline.amd_gpus, versions);
  if (out.baseline != nullptr) {
    versions.push_back({out.host(), "", "NVIDIA's driver", nvidia.version, nvidia_before.version});
    versions.push_back({out.host(), "", "the kernel", node.host.kernel, baseline.host.kernel});
    versions.push_back({out.host(), "", "the BIOS", node.host.bios, baseline.host.bios});
  }
  std::erase_if(versions, [](const DeviceVersion& one) { return one.version.empty(); });
  return versions;
}

}  // namespace

void check_firmware(Findings& out) {
  const std::vector<DeviceVersion> versions = list_versions(out);
  if (versions.empty()) return out.absent("no device reports a version, and there is no baseline");
  for (const DeviceVersion& one : versions) {
    const std::string text = fmt::format("{} is {}", one.what, one.version);
    if (!one.in_baseline.empty() && one.in_baseline != one.version) {
      out.warning("firmware", one.about, fmt::format("{}, but {} in the baseline", text, one.in_baseline), kSkewRemedy);
      continue;
    }
    std::map<std::string, size_t> tally;
    for (const DeviceVersion& other : versions) {
      if (other.model == one.model && other.what == one.what) ++tally[other.version];
    }
    const auto usual = std::ranges::max_element(tally, {}, [](const auto& entry) { return entry.second; });
    if (usual->first != one.version) {
      out.warning("firmware", one.about,
                  fmt::format("{}, but {} on {} of the same model", text, usual->first, usual->second), kSkewRemedy);
    }
  }
}

}  // namespace rackgauge::node
