#include "transport/ip/settings.h"

#include "inventory/route.h"
#include "inventory/sysfs.h"
#include "transport/blob.h"

namespace rackgauge::ip {
namespace {

using enum Scope;
using enum TransportOption::Trait;

// clang-format off
constexpr auto kSocketOptions = std::to_array<TransportOption>({
    {"source-address", "IP", "Send the data from this local address (the route's)", 0, 0, kBothEnds, kNamesEndpoint | kChoosesPath},
    {"send-buffer", "BYTES", "SO_SNDBUF, at both ends (tcp: the kernel tunes it; udp: enough for --depth)", 4 * kKiB, 512 * kMiB},
    {"receive-buffer", "BYTES", "SO_RCVBUF, at both ends (as for --send-buffer)", 4 * kKiB, 512 * kMiB},
});
// clang-format on

constexpr int kEcnBits = 2;
// The kernel doubles the size that is set, to allow for its own bookkeeping, and reports the doubled one.
constexpr int kBufferFactor = 2;

void size_buffer(const Fd& socket, const TransportOptions& options, const char* name, int option, const char* sysctl) {
  const std::optional<uint64_t> bytes = options.number(name);
  if (!bytes) return;
  set_socket_option(socket, SOL_SOCKET, option, static_cast<int>(*bytes));
  const uint64_t granted = socket_option(socket, SOL_SOCKET, option) / kBufferFactor;
  if (granted >= *bytes) return;
  throw Error(fmt::format("{} {} is over this host's limit of {}", flag(fmt::format("--{}", name)), format_size(*bytes),
                          format_size(granted)),
              fmt::format("lower it, or run 'sysctl -w net.core.{}={}' on both hosts", sysctl, *bytes));
}

struct EndFacts {
  Dictionary<LinkFacts::Value> facts;
  RACKGAUGE_FIELDS(facts)
};

LinkFacts describe_end(const Fd& socket) {
  LinkFacts facts;
  const inventory::Route route(socket.get());
  if (const std::string name = route.interface(); !name.empty()) facts.add("interface", name);
  if (const std::optional<uint64_t> speed = route.bits_per_s()) facts.add("speed_bits_per_s", *speed);
  if (const std::optional<uint64_t> mtu = route.mtu_bytes()) facts.add("mtu_bytes", *mtu);
  const Address address = Address::local_end_of(socket.get());
  const bool is_ipv4 = address.is_ipv4();
  const std::string host = address.host();
  facts.add("address", is_ipv4 ? host.substr(host.rfind(':') + 1) : host);

  const int traffic_class =
      is_ipv4 ? socket_option(socket, SOL_IP, IP_TOS) : socket_option(socket, SOL_IPV6, IPV6_TCLASS);
  facts.add("dscp", traffic_class >> kEcnBits);
  return facts;
}

}  // namespace

std::span<const TransportOption> socket_options() { return kSocketOptions; }

int socket_option(const Fd& socket, int level, int option) {
  int value = 0;
  socklen_t length = sizeof value;
  getsockopt(socket.get(), level, option, &value, &length);
  return value;
}

bool set_socket_option(const Fd& socket, int level, int option, int value) {
  return setsockopt(socket.get(), level, option, &value, sizeof value) == 0;
}

void apply_options(const Fd& socket, const TransportOptions& options) {
  if (const std::optional<uint64_t> dscp = options.number("dscp")) {
    // An IPv6 socket with an IPv4 peer goes by the first.
    const auto traffic_class = static_cast<int>(*dscp << kEcnBits);
    const bool is_ipv6 = socket_option(socket, SOL_SOCKET, SO_DOMAIN) == AF_INET6;
    if (!set_socket_option(socket, SOL_IP, IP_TOS, traffic_class) ||
        (is_ipv6 && !set_socket_option(socket, SOL_IPV6, IPV6_TCLASS, traffic_class))) {
      throw errno_error("cannot set the DSCP", "leave out " + flag("--dscp"));
    }
  }
  size_buffer(socket, options, "send-buffer", SO_SNDBUF, "wmem_max");
  size_buffer(socket, options, "receive-buffer", SO_RCVBUF, "rmem_max");
}

void add_buffer_sizes(const Fd& socket, bool send_is_fixed, bool receive_is_fixed, LinkFacts& facts) {
  const auto add = [&](const char* name, int option, bool is_fixed) {
    const uint64_t bytes = socket_option(socket, SOL_SOCKET, option) / kBufferFactor;
    is_fixed ? facts.add(name, bytes) : facts.add(name, "auto");
  };
  add("send_buffer_bytes", SO_SNDBUF, send_is_fixed);
  add("receive_buffer_bytes", SO_RCVBUF, receive_is_fixed);
}

SocketSettings stream_settings(const TransportOptions& options) {
  if (!options.has("source-address")) return {};
  return {.source = Address::resolve(options.text("source-address"), 0, Deadline::after(kSecond)).front()};
}

LinkFacts exchange_facts(const Fd& socket, const LinkFacts& own, Peer& peer) {
  LinkFacts facts = describe_end(socket);
  facts.entries.insert(facts.entries.end(), own.entries.begin(), own.entries.end());
  for (const auto& [name, value] : from_blob<EndFacts>(peer.exchange(to_json(EndFacts{facts.entries}))).facts)
    facts.entries.emplace_back("peer_" + name, value);
  return facts;
}

std::optional<int> numa_node(const LinkSpec& spec, const std::optional<Address>& control) {
  const std::string address = spec.options.text("source-address", control ? control->host() : "");
  for (const inventory::Port& port : inventory::read_interfaces(spec.files)) {
    const bool has_address = !port.address.empty() && (address == port.address || address == "::ffff:" + port.address);
    if (spec.device.empty() ? has_address : port.device == spec.device)
      return inventory::Sysfs(spec.files).interface(port.device).numa_node();
  }
  return std::nullopt;
}

}  // namespace rackgauge::ip
