#include "bench/path/end_port.h"

#include "inventory/route.h"

namespace rackgauge {

EndPort find_end_port(const Transport& transport, const SystemFiles& files, const Fd& socket, std::string device,
                      uint64_t number) {
  if (transport.capabilities.devices == DeviceKind::kInterface) device = inventory::Route(socket.get()).interface();
  for (const inventory::Port& port : transport.devices(files)) {
    if (port.device != device || (number == 0 ? !port.is_up() : port.number != number)) continue;
    if (port.is_hardware && port.bits_per_s > 0) return {std::move(device), port.bits_per_s};
    break;
  }
  return {std::move(device)};
}

}  // namespace rackgauge
