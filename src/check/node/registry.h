// The probes, which read a node, and the checks, which judge what they read. Each is one file, and one row in
// registry.cpp.
#pragma once

#include "base/json/type.h"
#include "check/node/findings.h"
#include "check/node/reader.h"

namespace rackgauge::node {

// Fills in one member of the inventory, in a process of its own.
struct Probe {
  std::string_view name;            // As the subject of a sentence.
  int stage;                        // Probes of one stage run together, and see what the earlier stages found.
  std::vector<std::string> checks;  // Those that can judge nothing without it.
  std::function<std::string(Reader&)> read_as_json;
  std::function<void(std::string_view json, Inventory&)> store;
};

struct Check {
  std::string_view name;
  void (*judge)(Findings&);
  std::vector<std::string> codes;  // Of the findings that it can give.
};

std::span<const Probe> all_probes();
std::span<const Check> all_checks();

inline constexpr const char* kUnreadCode = "unreadable";
std::vector<std::string> finding_codes();

Identity probe_identity(Reader& in);
std::vector<PciFunction> probe_pci(Reader& in);
std::vector<Adapter> probe_adapters(Reader& in);
GpuDirectSupport probe_gpudirect(Reader& in);

std::optional<NvidiaDriver> probe_nvidia(Reader& in);

std::vector<AmdGpu> probe_amd(Reader& in);

// Throws if the log that a user named cannot be opened, since that is a fault of the request and not of the node.
void require_kernel_log(const std::string& path);
std::optional<KernelLog> probe_kernel_log(Reader& in);
HostState probe_host(Reader& in);

void check_devices(Findings& out);
void check_pcie_links(Findings& out);
void check_pcie_errors(Findings& out);
void check_ports(Findings& out);
void check_port_errors(Findings& out);
void check_acs(Findings& out);
void check_iommu(Findings& out);
void check_peermem(Findings& out);
void check_firmware(Findings& out);
void check_ethernet(Findings& out);

void check_nvidia_state(Findings& out);
void check_nvidia_memory(Findings& out);
void check_nvlink(Findings& out);
void check_nvidia_throttling(Findings& out);
void check_nvidia_replays(Findings& out);
void check_nvidia_persistence(Findings& out);

void check_amd_state(Findings& out);
void check_amd_ras(Findings& out);
void check_amd_xgmi(Findings& out);
void check_amd_throttling(Findings& out);
void check_amd_pcie(Findings& out);

void check_kernel_log(Findings& out);
void check_host_memory(Findings& out);
void check_edac(Findings& out);
void check_governor(Findings& out);
void check_clock_source(Findings& out);
void check_numa_balancing(Findings& out);
void check_time_sync(Findings& out);

}  // namespace rackgauge::node
