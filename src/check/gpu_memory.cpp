#include "check/gpu_memory.h"

#include <fmt/format.h>

#include "inventory/acs.h"
#include "memory/gpu.h"

namespace rackgauge {
namespace {

// The parts of one GPU's line. Any remedy makes it a warning.
struct GpuReport {
  void add(std::string detail, std::string remedy = {}) {
    details.push_back(std::move(detail));
    if (!remedy.empty()) remedies.push_back(std::move(remedy));
  }

  std::vector<std::string> details;
  std::vector<std::string> remedies;
};

void report_registration(const memory::Gpu& gpu, const SystemFiles& files, GpuReport& report) {
  if (gpu.memory_obstacle) return report.add(gpu.memory_obstacle->what(), gpu.memory_obstacle->hint());
  const std::optional<Error> no_peermem = memory::missing_peermem(gpu, files);
  report.add(no_peermem ? fmt::format("no peermem: {}", no_peermem->what()) : "peermem is loaded");
  report.add(
      gpu.dmabuf_obstacle ? fmt::format("no dma-buf: {}", gpu.dmabuf_obstacle->what()) : "its driver exports dma-buf",
      no_peermem && gpu.dmabuf_obstacle
          ? fmt::format("for peermem, {}; or for dma-buf, {}", no_peermem->hint(), gpu.dmabuf_obstacle->hint())
          : "");
}

void report_nearest_adapter(const memory::Gpu& gpu, const SystemFiles& files, GpuReport& report) {
  const auto nearest =
      inventory::nearest_device(inventory::pci_function(files, gpu.pci), inventory::Sysfs(files).rdma_adapters());
  if (!nearest) return report.add("the PCI tree shows no path to an RDMA adapter");
  report.add(
      fmt::format("nearest adapter {} ({})", nearest->device.name,
                  name_of(inventory::kPciDistances, nearest->route.distance)),
      nearest->route.crosses_root_complex() ? "for the full bandwidth, put an adapter on the GPU's PCIe switch" : "");
  const inventory::AcsState acs = inventory::read_acs(nearest->route);
  if (!acs.redirecting_ports.empty()) {
    report.add(fmt::format("ACS redirects on {}", fmt::join(acs.redirecting_ports, " ")),
               "turn ACS off in the BIOS, or with 'setpci -s PORT ECAP_ACS+6.w=0' after each boot");
  } else if (!acs.is_complete) {
    report.add("only root can read whether ACS is on");
  }
}

CheckResult check_gpu(const memory::Gpu& gpu, const SystemFiles& files) {
  GpuReport report;
  report.add(fmt::format("{} at {}{}", gpu.name, gpu.pci, gpu.simulated ? ", simulated" : ""));
  report_registration(gpu, files, report);
  report_nearest_adapter(gpu, files, report);
  return {gpu.label(), report.remedies.empty() ? CheckResult::State::kOk : CheckResult::State::kWarning,
          fmt::to_string(fmt::join(report.details, "; ")), fmt::to_string(fmt::join(report.remedies, "; "))};
}

}  // namespace

void check_gpu_memory(const SystemFiles& files, DoctorResult& result) {
  GpuReport absence;
  bool has_gpu = false;
  for (const auto& [name, kind] : std::span(memory::kKinds).subspan(1)) {
    try {
      for (const memory::Gpu& gpu : memory::list_gpus(kind)) result.add(check_gpu(gpu, files));
      has_gpu = true;
    } catch (const Error& error) {
      absence.add(error.what(), fmt::format("for {}, {}", name, error.hint()));
    }
  }
  // A host has one vendor's GPUs, so the other's library is not missed.
  if (has_gpu) return;
  result.add({"GPU memory", CheckResult::State::kWarning, fmt::to_string(fmt::join(absence.details, "; ")),
              fmt::to_string(fmt::join(absence.remedies, "; "))});
}

}  // namespace rackgauge
