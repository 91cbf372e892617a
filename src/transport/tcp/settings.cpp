#include "transport/tcp/settings.h"

#include <netinet/tcp.h>

#include "base/text.h"
#include "transport/ip/settings.h"

namespace rackgauge::tcp {
namespace {

using enum Scope;
using enum TransportOption::Trait;

// The kernel's TCP_CA_NAME_MAX.
constexpr size_t kLongestAlgorithmName = 16;

// clang-format off
constexpr auto kTcpOptions = std::to_array<TransportOption>({
    {"mss", "BYTES", "The maximum segment size, including TCP options, in both directions (what the MTU leaves)", 88, 32767},
    {"congestion-control", "NAME", "The algorithm, such as cubic, bbr or dctcp, at both ends (each host's default)"},
    {"no-timestamps", "", "Turn off the kernel timestamps that show where on the link the slowest operations were delayed"},
});
// clang-format on

void set_congestion_control(const Fd& socket, const std::string& name) {
  if (setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, name.data(), name.size()) == 0) return;
  const std::string option = fmt::format("{} {}", flag("--congestion-control"), name);
  if (errno == EPERM) {
    throw Error(option + " is not allowed for this user",
                "add it to the sysctl net.ipv4.tcp_allowed_congestion_control on both hosts");
  }
  throw Error(option + " is not in this host's kernel",
              fmt::format("choose from {}, or load its module on both hosts",
                          trim(SystemFiles().read_proc("sys/net/ipv4/tcp_available_congestion_control"))));
}

void configure(const Fd& socket, const TransportOptions& options) {
  ip::apply_options(socket, options);
  // A receive buffer that is set is no longer tuned, and an accepted socket would keep its first, small window.
  if (options.has("receive-buffer"))
    ip::set_socket_option(socket, IPPROTO_TCP, TCP_WINDOW_CLAMP, ip::socket_option(socket, SOL_SOCKET, SO_RCVBUF));
  if (options.has("congestion-control")) set_congestion_control(socket, options.text("congestion-control"));
}

}  // namespace

std::span<const TransportOption> options() { return kTcpOptions; }

Fd open_connection(const TransportOptions& options, Peer& peer) {
  SocketSettings settings = ip::stream_settings(options);
  settings.mss_bytes = static_cast<int>(options.number("mss").value_or(0));
  settings.prepare = [&](const Fd& socket) { configure(socket, options); };
  Fd socket = peer.open_stream(settings);
  configure(socket, options);
  return socket;
}

LinkFacts describe_connection(const Fd& socket, const TransportOptions& options) {
  LinkFacts facts;
  // Early in a connection the kernel cuts its segments to half the peer's window, so only the limit is steady.
  tcp_info info{};
  socklen_t length = sizeof info;
  getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &length);
  facts.add("mss_bytes", options.has("mss") ? info.tcpi_snd_mss : info.tcpi_advmss);
  std::array<char, kLongestAlgorithmName + 1> name{};
  length = kLongestAlgorithmName;
  getsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, name.data(), &length);
  facts.add("congestion_control", name.data());
  ip::add_buffer_sizes(socket, options.has("send-buffer"), options.has("receive-buffer"), facts);
  return facts;
}

}  // namespace rackgauge::tcp
