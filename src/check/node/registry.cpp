#include "check/node/registry.h"

#include "base/json/codec.h"

namespace rackgauge::node {
namespace {

// A probe's part of the inventory, on its way from the probe's process.
template <typename Part>
struct Parcel {
  Part part;
  RACKGAUGE_FIELDS(part)
};

template <typename Part>
Probe probe(std::string_view name, int stage, Part (*read)(Reader&), Part Inventory::*member,
            std::vector<std::string> checks) {
  return {name, stage, std::move(checks), [read](Reader& in) { return to_json(Parcel<Part>{read(in)}); },
          [member](std::string_view json, Inventory& node) { node.*member = from_json<Parcel<Part>>(json).part; }};
}

}  // namespace

std::span<const Probe> all_probes() {
  static const std::vector<Probe> kProbes = {
      probe("the machine's identity", 0, probe_identity, &Inventory::identity, {"acs", "iommu"}),
      probe("the PCI tree", 0, probe_pci, &Inventory::pci, {"devices", "pcie-links", "pcie-errors", "acs", "iommu"}),
      probe("the list of adapters", 1, probe_adapters, &Inventory::adapters,
            {"devices", "ports", "port-errors", "ethernet"}),
      probe("the list of kernel modules", 1, probe_gpudirect, &Inventory::gpudirect, {"peermem"}),

      probe("NVML", 1, probe_nvidia, &Inventory::nvidia,
            {"nvidia-state", "nvidia-memory", "nvlink", "nvidia-throttling", "nvidia-replays", "nvidia-persistence"}),

      probe("amdgpu's files", 1, probe_amd, &Inventory::amd_gpus,
            {"amd-state", "amd-ras", "amd-xgmi", "amd-throttling", "amd-pcie"}),

      probe("the kernel's log", 1, probe_kernel_log, &Inventory::kernel_log, {"kernel-log"}),
      probe("the host's memory and settings", 1, probe_host, &Inventory::host,
            {"host-memory", "edac", "governor", "clock-source", "numa-balancing", "time-sync"}),
  };
  return kProbes;
}

// The order is that of the findings, so what fails most often, and explains other findings, comes first.
std::span<const Check> all_checks() {
  static const std::vector<Check> kChecks = {
      {"devices", check_devices, {"missing-device", "changed-device"}},

      {"kernel-log",
       check_kernel_log,
       {"xid", "flapping", "gpu-reset", "gpu-start", "gpu-heat", "gpu-memory", "pcie-errors", "machine-check", "edac",
        "adapter-health", "adapter-heat", "adapter-module", "adapter-power", "log-overwritten"}},

      {"nvidia-state", check_nvidia_state, {"missing-device", "gpu-reset"}},
      {"nvidia-memory", check_nvidia_memory, {"gpu-memory"}},
      {"nvlink", check_nvlink, {"nvlink"}},
      {"nvidia-throttling", check_nvidia_throttling, {"throttled"}},
      {"nvidia-replays", check_nvidia_replays, {"pcie-errors"}},
      {"nvidia-persistence", check_nvidia_persistence, {"persistence-mode"}},

      {"amd-state", check_amd_state, {"gpu-asleep", "gpu-metrics"}},
      {"amd-ras", check_amd_ras, {"gpu-memory", "xgmi"}},
      {"amd-xgmi", check_amd_xgmi, {"xgmi"}},
      {"amd-throttling", check_amd_throttling, {"throttled"}},
      {"amd-pcie", check_amd_pcie, {"pcie-errors"}},

      {"ports", check_ports, {"port-down", "port-rate", "link-layer"}},
      {"pcie-links", check_pcie_links, {"pcie-link", "idle-link"}},
      {"port-errors", check_port_errors, {"flapping", "port-errors"}},
      {"pcie-errors", check_pcie_errors, {"pcie-errors"}},
      {"acs", check_acs, {"acs"}},
      {"iommu", check_iommu, {"iommu"}},
      {"peermem", check_peermem, {"peermem"}},
      {"firmware", check_firmware, {"firmware"}},
      {"ethernet", check_ethernet, {"mtu", "pfc", "ecn"}},

      {"host-memory", check_host_memory, {"host-memory", "missing-device"}},
      {"edac", check_edac, {"edac"}},
      {"governor", check_governor, {"governor"}},
      {"clock-source", check_clock_source, {"clock-source"}},
      {"numa-balancing", check_numa_balancing, {"numa-balancing"}},
      {"time-sync", check_time_sync, {"time-sync"}},
  };
  return kChecks;
}

std::vector<std::string> finding_codes() {
  std::vector<std::string> codes = {kUnreadCode};
  for (const Check& check : all_checks()) codes.insert(codes.end(), check.codes.begin(), check.codes.end());
  std::ranges::sort(codes);
  codes.erase(std::ranges::unique(codes).begin(), codes.end());
  return codes;
}

}  // namespace rackgauge::node
