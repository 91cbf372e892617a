#include "transport/verbs/peer_info.h"

#include <arpa/inet.h>

#include <algorithm>
#include <tuple>

#include "transport/blob.h"
#include "transport/options.h"

template <>
struct rackgauge::JsonText<in6_addr> {
  static std::string save(const in6_addr& address) { return verbs::format_gid(address); }
  static in6_addr load(std::string_view text) { return verbs::parse_gid(std::string(text)); }
};

namespace rackgauge::verbs {

namespace {

constexpr std::array kTypeNames = {"InfiniBand", "RoCE v1", "RoCE v2"};

// 0 for link-local, 1 for other IPv6 and 2 for IPv4. Two RoCE GIDs can talk only if their scopes are equal, and the
// higher scope is preferred.
int address_scope(const Gid& gid) {
  if (gid.is_ipv4()) return 2;
  return IN6_IS_ADDR_LINKLOCAL(&gid.address) ? 0 : 1;
}

ptrdiff_t common_bytes(const Gid& a, const Gid& b) {
  return std::ranges::mismatch(a.address.s6_addr, b.address.s6_addr).in1 - std::begin(a.address.s6_addr);
}

std::string describe_gids(const PortInfo& info) {
  std::string text;
  for (const Gid& gid : info.gids)
    text += fmt::format("{}{} ({})", text.empty() ? "" : ", ", gid.index, gid.describe());
  return fmt::format("{} offers {}", info.device, text.empty() ? "none" : text);
}

// Packets between other partitions, or between two limited members, are dropped without an answer.
void check_partitions(const PortInfo& client, const PortInfo& server) {
  if (client.pkey == 0 || server.pkey == 0) return;
  const bool is_same = (client.pkey | kFullMember) == (server.pkey | kFullMember);
  if (is_same && ((client.pkey | server.pkey) & kFullMember) != 0) return;
  throw Error(fmt::format("the client's partition key {:#06x} and the server's {:#06x} {}", client.pkey, server.pkey,
                          is_same ? "are both of limited members, who cannot talk to each other" : "differ"),
              spell_flags("choose a shared partition with --pkey-index; /sys/class/infiniband/*/ports/*/pkeys has "
                          "the tables"));
}

}  // namespace

std::string format_gid(const in6_addr& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, &address, text.data(), text.size());
}

in6_addr parse_gid(const std::string& text) {
  in6_addr address{};
  if (inet_pton(AF_INET6, text.c_str(), &address) != 1) throw Error("the other end sent a malformed GID");
  return address;
}

std::string Gid::describe() const {
  const std::string text = format_gid(address);
  return fmt::format("{}, {}", is_ipv4() ? text.substr(text.rfind(':') + 1) : text,
                     kTypeNames[static_cast<size_t>(type)]);
}

PortInfo PortInfo::parse(std::string_view blob) {
  auto info = from_blob<PortInfo>(blob);
  for (const Gid& gid : info.gids) {
    if (IN6_IS_ADDR_UNSPECIFIED(&gid.address)) throw Error("the other end sent a malformed GID");
  }
  return info;
}

std::string PortInfo::to_string() const { return to_json(*this); }

Path choose_path(const PortInfo& ours, const PortInfo& theirs, bool we_initiate) {
  const PortInfo& client = we_initiate ? ours : theirs;
  const PortInfo& server = we_initiate ? theirs : ours;
  if (client.ethernet != server.ethernet) {
    throw Error(fmt::format("the client's {} is on {} and the server's {} is not", client.device,
                            client.ethernet ? "Ethernet" : "InfiniBand", server.device),
                "choose adapters on one fabric");
  }
  check_partitions(client, server);
  const auto merit = [](const Gid& a, const Gid& b) {
    return std::tuple(a.type, (a.carries_control ? 1 : 0) + (b.carries_control ? 1 : 0), address_scope(a),
                      common_bytes(a, b));
  };
  std::optional<std::pair<Gid, Gid>> best;
  for (const Gid& a : client.gids) {
    for (const Gid& b : server.gids) {
      if (a.type != b.type || (client.ethernet && address_scope(a) != address_scope(b))) continue;
      if (!best || merit(a, b) > merit(best->first, best->second)) best = {a, b};
    }
  }
  if (!best) {
    throw Error(fmt::format("the two ends have no GIDs of the same kind: the client's {}; the server's {}",
                            describe_gids(client), describe_gids(server)),
                "let rackgauge choose the GID indexes, or give both interfaces addresses of one family");
  }
  constexpr ptrdiff_t kSubnetPrefixBytes = 8;
  return {.ours = we_initiate ? best->first : best->second,
          .theirs = we_initiate ? best->second : best->first,
          .global = ours.ethernet || ours.wants_gid || theirs.wants_gid ||
                    common_bytes(best->first, best->second) < kSubnetPrefixBytes,
          .mtu = std::min(ours.mtu, theirs.mtu)};
}

QpInfo QpInfo::parse(std::string_view blob) { return from_blob<QpInfo>(blob); }

std::string QpInfo::to_string() const { return to_json(*this); }

}  // namespace rackgauge::verbs
