#include "bench/explain/tcp_counters.h"

#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <linux/tcp.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "base/address.h"

namespace rackgauge {
namespace {

// The kernel sends a dump in pieces of at most 32 KiB.
constexpr size_t kLongestDatagram = 32'768;

template <typename Value>
std::optional<Value> read_struct(std::string_view bytes) {
  if (bytes.size() < sizeof(Value)) return std::nullopt;
  Value value;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string_view bytes_after(std::string_view bytes, size_t length) {
  return bytes.substr(std::min<size_t>(NLMSG_ALIGN(length), bytes.size()));
}

// The payloads of that type, in a sequence of messages or of attributes.
template <typename Header, auto kLength, auto kType>
std::vector<std::string_view> payloads(std::string_view bytes, uint16_t type) {
  std::vector<std::string_view> found;
  while (const std::optional<Header> header = read_struct<Header>(bytes)) {
    const size_t length = (*header).*kLength;
    if (length < sizeof(Header) || length > bytes.size()) break;
    if ((*header).*kType == type) found.push_back(bytes.substr(sizeof(Header), length - sizeof(Header)));
    bytes = bytes_after(bytes, length);
  }
  return found;
}

constexpr auto kMessagesOf = payloads<nlmsghdr, &nlmsghdr::nlmsg_len, &nlmsghdr::nlmsg_type>;

template <typename Body, typename Value>
std::optional<Value> attribute_of(std::string_view message, uint16_t type) {
  const std::vector<std::string_view> found =
      payloads<rtattr, &rtattr::rta_len, &rtattr::rta_type>(bytes_after(message, sizeof(Body)), type);
  return found.empty() ? std::nullopt : read_struct<Value>(found.front());
}

template <typename Body>
std::string netlink_request(uint16_t type, uint16_t flags, const Body& body, size_t length = sizeof(Body)) {
  const nlmsghdr header{static_cast<uint32_t>(NLMSG_HDRLEN + length), type,
                        static_cast<uint16_t>(NLM_F_REQUEST | flags)};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header)
      .append(reinterpret_cast<const char*>(&body), length);
}

std::string route_request(int connection) {
  struct {
    rtmsg route;
    rtattr bound_header{RTA_LENGTH(sizeof(int)), RTA_OIF};
    int bound_interface;
    rtattr peer_header;
    std::array<uint8_t, sizeof(in6_addr)> peer;
  } body{};
  socklen_t size = sizeof body.bound_interface;
  getsockopt(connection, SOL_SOCKET, SO_BINDTOIFINDEX, &body.bound_interface, &size);
  const in6_addr peer = Address::remote_end_of(connection).as_ipv6();
  const size_t length = IN6_IS_ADDR_V4MAPPED(&peer) ? sizeof(in_addr) : sizeof peer;
  std::copy_n(std::end(peer.s6_addr) - length, length, body.peer.begin());
  body.route.rtm_family = length == sizeof peer ? AF_INET6 : AF_INET;
  body.route.rtm_dst_len = 8 * length;
  body.peer_header = {static_cast<uint16_t>(RTA_LENGTH(length)), RTA_DST};
  return netlink_request(RTM_GETROUTE, 0, body, sizeof body - (sizeof peer - length));
}

// The kernel answers inside send(), and makes each further piece of a dump inside recv(), so nothing is waited for.
std::string ask(const Fd& netlink, std::string_view request) {
  std::string reply;
  if (send(netlink.get(), request.data(), request.size(), 0) < 0) return reply;
  std::array<char, kLongestDatagram> piece;
  // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): see above.
  for (ssize_t length = 0; (length = recv(netlink.get(), piece.data(), piece.size(), 0)) > 0;)
    reply.append(piece.data(), length);
  return reply;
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

TcpCounters::TcpCounters(const std::vector<int>& sockets)
    : netlink_(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE)),
      interface_(interface_of_route(ask(netlink_, route_request(sockets.front())))) {
  for (const int fd : sockets) sockets_.push_back({fd});
}

TcpCounters::Totals TcpCounters::read_sockets() {
  Totals totals{0, 0, 0};
  for (Socket& socket : sockets_) {
    tcp_info info{};
    socklen_t length = sizeof info;
    // A kernel fills in only the fields that it has. The last of ours came with Linux 4.19.
    if (getsockopt(socket.fd, IPPROTO_TCP, TCP_INFO, &info, &length) != 0 ||
        length <= offsetof(tcp_info, tcpi_dsack_dups)) {
      totals = {};
      break;
    }
    *totals.sent += socket.sent.total_at(info.tcpi_data_segs_out);
    *totals.resent += socket.resent.total_at(info.tcpi_total_retrans);
    *totals.spurious += socket.spurious.total_at(info.tcpi_dsack_dups);
  }
  return totals;
}

TcpCounters::Totals TcpCounters::read() {
  Totals totals = read_sockets();
  if (!interface_) return totals;
  const tcmsg wanted{.tcm_ifindex = static_cast<int>(*interface_)};
  const std::string reply = ask(netlink_, netlink_request(RTM_GETQDISC, NLM_F_DUMP, wanted));
  if (const auto drops = drops_of_root_qdisc(reply, *interface_)) totals.qdisc_drops = qdisc_drops_.total_at(*drops);
  return totals;
}

}  // namespace rackgauge
