#include "inventory/route.h"

#include <linux/ethtool.h>
#include <linux/pkt_sched.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/address.h"
#include "inventory/netlink.h"

namespace rackgauge::inventory {
namespace {

std::string route_request(int connection) {
  struct {
    rtmsg route;
    rtattr bound_header{RTA_LENGTH(sizeof(int)), RTA_OIF};
    int bound_interface;
    // The peer's address and then ours, by which rules may choose the route. Each is a header and the address.
    std::array<char, 2 * RTA_SPACE(sizeof(in6_addr))> addresses;
  } body{};
  socklen_t size = sizeof body.bound_interface;
  getsockopt(connection, SOL_SOCKET, SO_BINDTOIFINDEX, &body.bound_interface, &size);
  const Address peer = Address::remote_end_of(connection);
  const size_t length = peer.is_ipv4() ? sizeof(in_addr) : sizeof(in6_addr);
  body.route.rtm_family = peer.is_ipv4() ? AF_INET : AF_INET6;
  body.route.rtm_dst_len = body.route.rtm_src_len = 8 * length;
  char* next = body.addresses.data();
  for (const auto& [type, address] :
       {std::pair(RTA_DST, peer.as_ipv6()), {RTA_SRC, Address::local_end_of(connection).as_ipv6()}}) {
    const rtattr header{static_cast<uint16_t>(RTA_LENGTH(length)), static_cast<uint16_t>(type)};
    next = std::copy_n(reinterpret_cast<const char*>(&header), sizeof header, next);
    next = std::copy_n(std::end(address.s6_addr) - length, length, next);
  }
  return netlink_request(RTM_GETROUTE, 0, body, next - reinterpret_cast<char*>(&body));
}

}  // namespace

std::optional<uint32_t> interface_of_route(std::string_view reply) {
  const std::vector<std::string_view> routes = kMessagesOf(reply, RTM_NEWROUTE);
  return routes.empty() ? std::nullopt : attribute_of<rtmsg, uint32_t>(routes.front(), RTA_OIF);
}

std::optional<uint32_t> drops_of_root_qdisc(std::string_view reply, uint32_t interface) {
  for (const std::string_view message : kMessagesOf(reply, RTM_NEWQDISC)) {
    const std::optional<tcmsg> qdisc = read_struct<tcmsg>(message);
    if (!qdisc || static_cast<uint32_t>(qdisc->tcm_ifindex) != interface || qdisc->tcm_parent != TC_H_ROOT) continue;
    if (const std::optional<tc_stats> stats = attribute_of<tcmsg, tc_stats>(message, TCA_STATS)) return stats->drops;
  }
  return std::nullopt;
}

Route::Route(int socket)
    : netlink_(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE)),
      index_(interface_of_route(ask(netlink_, route_request(socket)))) {}

std::string Route::interface() const {
  std::array<char, IF_NAMESIZE> name{};
  if (index_) if_indextoname(*index_, name.data());
  return name.data();
}

std::optional<uint64_t> Route::mtu_bytes() const {
  ifreq request{};
  interface().copy(request.ifr_name, IFNAMSIZ - 1);
  return ioctl(netlink_.get(), SIOCGIFMTU, &request) == 0 ? std::optional<uint64_t>(request.ifr_mtu) : std::nullopt;
}

// Unlike sysfs, the driver always answers for this process's network namespace.
std::optional<uint64_t> Route::bits_per_s() const {
  ethtool_cmd settings{.cmd = ETHTOOL_GSET};
  ifreq request{};
  interface().copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = reinterpret_cast<char*>(&settings);
  if (ioctl(netlink_.get(), SIOCETHTOOL, &request) != 0) return std::nullopt;
  const auto megabits = static_cast<int32_t>(ethtool_cmd_speed(&settings));
  return megabits > 0 ? std::optional(uint64_t{1'000'000} * megabits) : std::nullopt;
}

std::optional<uint32_t> Route::qdisc_drops() const {
  if (!index_) return std::nullopt;
  const tcmsg wanted{.tcm_ifindex = static_cast<int>(*index_)};
  return drops_of_root_qdisc(ask(netlink_, netlink_request(RTM_GETQDISC, NLM_F_DUMP, wanted)), *index_);
}

}  // namespace rackgauge::inventory
