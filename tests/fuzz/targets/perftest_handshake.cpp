// The first byte has the client's choices. The rest is all that the server says.
#include <bit>

#include "bench/remote/remote.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "support/conversation.h"
#include "transport/verbs/peer_info.h"

namespace rackgauge::fuzz {

void perftest_handshake(std::string_view input) {
  if (input.empty()) return;
  const auto chooses = [&](int bit) { return (input.front() >> bit & 1) != 0; };
  Conversation conversation(input.substr(1));
  accepts([&] {
    // The end of the stream has come, so any wait is a fault.
    if (!answers_as_perftest(conversation.ours, kHour)) return;
    const PeerKind kind = chooses(0) ? PeerKind::kPerftestLatency : PeerKind::kPerftestBandwidth;
    const std::unique_ptr<Remote> server = make_perftest_server(std::move(conversation.ours), kind, kHour);
    server->greet("");
    const verbs::PortInfo port{.ethernet = chooses(1), .mtu = 4096};
    const uint32_t mtu = verbs::PortInfo::parse(server->exchange(port.to_string())).mtu;
    require(std::has_single_bit(mtu) && mtu >= 256 && mtu <= 4096, "the MTU is one of InfiniBand's");
    for (uint32_t queue = 1; queue <= (chooses(2) ? 2U : 1U); ++queue)
      verbs::QpInfo::parse(server->exchange(verbs::QpInfo{.qpn = queue}.to_string()));
    server->finish_setup();
    require(accepts([&] { server->finish({.request = {.size = 64}, .window = kSecond, .ops = 1}); }),
            "the farewell cannot fail");
  });
}

}  // namespace rackgauge::fuzz
