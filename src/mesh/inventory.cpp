#include <sys/stat.h>

#include "cpu/cpu_id.h"
#include "inventory/pci_route.h"
#include "mesh/node.h"

namespace rackgauge::mesh {
namespace {

std::string cpu_generation(const SystemFiles& files) try {
  const cpu::CpuId id = cpu::CpuId::read(files);
  const std::string_view uarch = cpu::Model::of(id).uarch;
  return uarch == "unknown" ? id.to_string() : std::string(uarch);
} catch (const Error&) {
  return {};
}

// Boards with one chip share its PCI ids. Some drivers tell them apart, by board_id.
void add_card(Node& node, const Port& port, const inventory::Entry& device, const std::string& link_layer) {
  std::string model;
  for (const char* file : {"device/vendor", "device/device", "device/subsystem_device", "board_id"})
    model += device.read(file);
  if (!model.empty()) node.cards[port.label()] = model + ' ' + link_layer;
}

inventory::Entry adapter_entry(const inventory::Sysfs& sysfs, const Port& port) {
  const inventory::Entry rdma = sysfs.rdma_adapter(port.device);
  return rdma.has(".") ? rdma : sysfs.ub_device(port.device);
}

}  // namespace

std::map<std::string, std::string> nearest_gpus(const SystemFiles& files, std::span<const Port> adapters,
                                                std::span<const memory::Gpu> gpus) {
  const auto location = [](const memory::Gpu& gpu) {
    return memory::Location{gpu.kind, gpu.ordinal, gpu.pci}.to_string();
  };
  std::map<std::string, std::string> chosen = {{"", location(gpus.front())}};
  std::map<std::string, size_t> uses;
  for (const Port& port : adapters) {
    const inventory::Entry adapter = adapter_entry(inventory::Sysfs(files), port);
    const auto cost = [&](const memory::Gpu& gpu) {
      const std::optional<inventory::PciRoute> route =
          inventory::pci_route(adapter, inventory::pci_function(files, gpu.pci));
      return std::tuple(!route, route ? route->distance : inventory::PciDistance(), uses[gpu.pci]);
    };
    const memory::Gpu& gpu = *std::ranges::min_element(gpus, {}, cost);
    if (port.is_up()) ++uses[gpu.pci];
    chosen[port.label()] = location(gpu);
  }
  return chosen;
}

Node read_node(const Machine& machine, const Transport& transport) {
  const SystemFiles& files = machine.files;
  struct stat stack {};
  stat("/proc/self/ns/net", &stack);
  Node node{machine.host, cpu_generation(files), machine.topology.permitted().size(), stack.st_ino,
            inventory::read_interfaces(files)};
  if (transport.capabilities.devices == DeviceKind::kAdapter) node.adapters = transport.devices(files);
  const inventory::Sysfs sysfs(files);
  for (const Port& port : node.interfaces) {
    const inventory::Entry interface = sysfs.interface(port.device);
    add_card(node, port, interface, interface.read("type"));
  }
  for (const Port& port : node.adapters) {
    const inventory::Entry adapter = adapter_entry(sysfs, port);
    add_card(node, port, adapter, adapter.read(fmt::format("ports/{}/link_layer", port.number)));
  }
  return node;
}

}  // namespace rackgauge::mesh
