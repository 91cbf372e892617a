#include "bench/remote/remote.h"

#include "base/socket.h"
#include "bench/remote/perftest_server.h"
#include "bench/remote/uplink.h"

namespace rackgauge {

std::unique_ptr<Remote> reach_remote(const PeerPlan& peer, const Workload& workload, const std::string& interface) {
  const Deadline deadline = Deadline::after(workload.timeout);
  const uint16_t port = peer.port.value_or(kDefaultPort);
  if (peer.control_over_fabric) {
    auto tunnel =
        std::make_unique<control::Tunnel>(workload.transport->open_duct({peer.source, peer.host, port}, deadline));
    Fd socket = tunnel->take_socket();
    return std::make_unique<Uplink>(std::move(socket), workload.timeout, interface, std::move(tunnel));
  }
  std::optional<Address> source;
  if (!peer.source.empty()) source = Address::resolve(peer.source, 0, deadline).front();
  Fd socket = connect_to(Address::resolve(peer.host, port, deadline), deadline, {}, source);
  if (peer.kind != PeerKind::kRackgauge && answers_as_perftest(socket, workload.timeout)) {
    return make_perftest_server(std::move(socket), peer, workload.timeout);
  }
  return std::make_unique<Uplink>(std::move(socket), workload.timeout, interface, nullptr);
}

}  // namespace rackgauge
