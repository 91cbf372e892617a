#include <sys/stat.h>

#include "cpu/cpu_id.h"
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

}  // namespace

Node read_node(const Machine& machine, const Transport& transport) {
  const SystemFiles& files = machine.files;
  struct stat stack {};
  stat("/proc/self/ns/net", &stack);
  Node node{machine.host, cpu_generation(files), machine.topology.permitted().size(), stack.st_ino,
            inventory::read_interfaces(files)};
  if (transport.capabilities.devices == DeviceKind::kAdapter) node.adapters = transport.devices(files);
  return node;
}

}  // namespace rackgauge::mesh
