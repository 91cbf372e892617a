#include "transport/rdma/memory_info.h"

#include <fmt/format.h>

#include "inventory/acs.h"
#include "transport/blob.h"

namespace rackgauge::rdma {

MemoryInfo MemoryInfo::of(const Arena& arena, const SystemFiles& files) {
  const memory::GpuBuffer* const buffer = arena.gpu_buffer();
  if (buffer == nullptr) return {.memory = "host"};
  const memory::Gpu& gpu = buffer->gpu();
  const GpuAccess& access = arena.gpu_access();
  MemoryInfo info{.memory = gpu.label(),
                  .gpu_name = gpu.name,
                  .gpu_pci = gpu.pci,
                  .gpu_distance = "unknown",
                  .gpu_registration = access.registration,
                  .gpu_buffer_bytes = buffer->size(),
                  .gpu_buffer_address = fmt::format("{:#x}", reinterpret_cast<uintptr_t>(buffer->address())),
                  .simulated = gpu.simulated};
  if (!access.device) return info;
  const auto route = inventory::pci_route(inventory::pci_function(files, gpu.pci), *access.device);
  if (!route) return info;
  if (const std::vector<inventory::Entry> path = access.device->pci_path(); !path.empty())
    info.device_pci = path.back().name;
  info.gpu_distance = name_of(inventory::kPciDistances, route->distance);
  if (route->switch_ports.empty()) return info;
  const inventory::AcsState acs = inventory::read_acs(*route);
  info.gpu_acs = !acs.redirecting_ports.empty() ? "on" : acs.is_complete ? "off" : "unknown";
  info.gpu_acs_ports = fmt::to_string(fmt::join(acs.redirecting_ports, " "));
  return info;
}

MemoryInfo MemoryInfo::parse(std::string_view blob) {
  return blob.empty() ? MemoryInfo{.memory = "not told"} : from_blob<MemoryInfo>(blob);
}

std::string MemoryInfo::to_string() const { return to_json(*this); }

void MemoryInfo::check_is(const memory::Location& asked) const {
  if (memory == asked.to_string() || asked.to_string() == fmt::format("{}:{}", split(memory, ':').front(), gpu_pci))
    return;
  throw Error(fmt::format("the peer's buffers are in {} memory, not in {}", memory, asked.to_string()),
              "a drop-in server takes its memory from its own flags; give it the GPU there, or use 'rackgauge serve'");
}

void MemoryInfo::add_to(LinkFacts& facts, const std::string& prefix) const {
  const auto add = [&](const char* name, const std::string& text) {
    if (!text.empty()) facts.add(prefix + name, text);
  };
  add("memory", memory);
  add("gpu_name", gpu_name);
  add("gpu_pci", gpu_pci);
  add("device_pci", device_pci);
  add("gpu_distance", gpu_distance);
  add("gpu_acs", gpu_acs);
  add("gpu_acs_ports", gpu_acs_ports);
  add("gpu_registration", gpu_registration);
  facts.simulated |= simulated;
  // Only an end's own report needs its buffer.
  if (!prefix.empty() || gpu_buffer_bytes == 0) return;
  facts.add("gpu_buffer_bytes", gpu_buffer_bytes);
  add("gpu_buffer_address", gpu_buffer_address);
}

}  // namespace rackgauge::rdma
