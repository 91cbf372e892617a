// One connected UDP socket per worker, over IPv4 or IPv6, with a TCP connection beside it for reports.
#include "transport/ip/settings.h"
#include "transport/registry.h"
#include "transport/udp/endpoints.h"

namespace rackgauge {
namespace udp {
namespace {

constexpr auto kOperations = std::to_array<Named<Op>>({{"echo", Op::kEcho}, {"send", Op::kSend}});

constexpr auto kOptions =
    std::to_array<TransportOption>({{"no-offload", "", "Hand every datagram to the kernel as a packet of its own"}});

class UdpConnection final : public Connection {
 public:
  UdpConnection(const LinkSpec& spec, Role role, Peer& peer)
      : channel_(spec, role, peer),
        // The exchange also keeps either end from sending before the other's socket is connected.
        facts_(ip::exchange_facts(channel_.socket.fd(), channel_.socket.facts(), peer)) {}

  LinkFacts facts() const override { return facts_; }
  std::unique_ptr<Responder> respond(const StepParams& step) override { return make_responder(channel_, step.size); }
  std::unique_ptr<Initiator> initiate(const StepParams& step) override { return make_initiator(channel_, step.size); }

 private:
  Channel channel_;
  LinkFacts facts_;
};

void check_options(const LinkSpec& spec) {
  refuse_if(spec.max_size > kLargestDatagram,
            fmt::format("--size {} is more than a UDP datagram holds", format_size(spec.max_size)),
            "use what the path's MTU leaves, such as 1472 on IPv4 with an MTU of 1500");
}

}  // namespace
}  // namespace udp

Transport udp_transport() {
  return {.name = "udp",
          .summary = "UDP over IPv4 or IPv6",
          .capabilities = {.operations = udp::kOperations,
                           .devices = DeviceKind::kInterface,
                           .smallest_message = udp::kNumberBytes},
          .options = {dscp_option(), ip::socket_options(), loss_options(), udp::kOptions},
          .connect = [](const LinkSpec& spec, Role role, Peer* peer) -> std::unique_ptr<Connection> {
            return std::make_unique<udp::UdpConnection>(spec, role, *peer);
          },
          .check_options = udp::check_options,
          .probe = [](const LinkSpec&) { return udp::kLargestDatagram; },
          .numa_node = ip::numa_node,
          .devices = inventory::read_interfaces};
}

}  // namespace rackgauge
