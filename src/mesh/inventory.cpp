#include <sys/stat.h>

#include "cpu/cpu_id.h"
#include "inventory/sysfs.h"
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

}  // namespace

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
    const inventory::Entry rdma = sysfs.rdma_adapter(port.device);
    add_card(node, port, rdma.has(".") ? rdma : sysfs.ub_device(port.device),
             rdma.read(fmt::format("ports/{}/link_layer", port.number)));
  }
  return node;
}

}  // namespace rackgauge::mesh
