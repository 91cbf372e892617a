#include "bench/remote/remote.h"

#include "base/socket.h"
#include "bench/remote/control_client.h"
#include "bench/remote/perftest_server.h"

namespace rackgauge {

std::unique_ptr<Remote> reach_remote(const PeerPlan& peer, const Workload& workload, const std::string& interface) {
  const Deadline deadline = Deadline::after(workload.timeout);
  const uint16_t port = peer.port.value_or(kDefaultPort);
  if (peer.control_over_fabric) {
    auto bridge = std::make_unique<control::SocketBridge>(
        workload.transport->open_fabric_stream({peer.source, peer.host, port}, deadline));
    Fd socket = bridge->take_socket();
    return std::make_unique<ControlClient>(std::move(socket), workload.timeout, interface, std::move(bridge));
  }
  std::optional<Address> source;
  if (!peer.source.empty()) source = Address::resolve(peer.source, 0, deadline).front();
  Fd socket = connect_to(Address::resolve(peer.host, port, deadline), deadline, {}, source);
  if (peer.kind != PeerKind::kRackgauge && answers_as_perftest(socket, workload.timeout)) {
    return make_perftest_server(std::move(socket), peer, workload.timeout);
  }
  return std::make_unique<ControlClient>(std::move(socket), workload.timeout, interface, nullptr);
}

}  // namespace rackgauge
