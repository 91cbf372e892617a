#include "bench/remote/remote.h"

#include "base/options.h"
#include "base/socket.h"
#include "bench/remote/control_client.h"
#include "bench/remote/perftest_server.h"

namespace rackgauge {

Connector& Connector::standard() {
  static Connector connector;
  return connector;
}

std::unique_ptr<Remote> Connector::connect(const PeerPlan& peer, Nanos timeout, const std::string& interface) {
  const Deadline deadline = Deadline::after(timeout);
  Fd socket = connect_to(Address::resolve(peer.host, peer.port.value_or(kDefaultPort), deadline), deadline);
  if (peer.kind != PeerKind::kRackgauge && answers_as_perftest(socket, timeout))
    return make_perftest_server(std::move(socket), peer.kind, timeout);
  return std::make_unique<ControlClient>(std::move(socket), timeout, interface);
}

std::string Connector::how_to_start_a_server(const Plan& plan) const {
  if (plan.peer.kind != PeerKind::kRackgauge) return "start the server there first; check the port and firewalls";
  return fmt::format("start 'rackgauge serve' there, with --listen if that is another host; check {} and firewalls",
                     flag("--port"));
}

}  // namespace rackgauge
