#include "transport/udp/socket.h"

#include <linux/sock_diag.h>
#include <netinet/udp.h>

#include <cerrno>

#include "base/control_message.h"
#include "transport/blob.h"
#include "transport/ip/settings.h"

namespace rackgauge::udp {
namespace {

using ip::set_socket_option;
using ip::socket_option;

constexpr size_t kReceiveBytes = kMiB;
// Beside the depth: the operations that probe a peer that has stalled.
constexpr uint64_t kSpareDatagrams = 16;

struct UdpPort {
  uint16_t port = 0;
  RACKGAUGE_FIELDS(port)
};

// The most that a socket's buffer is charged for a datagram. Linux rounds the packet's memory up to a power of two, or
// a driver gives it a page, and the packet's descriptor comes on top.
uint64_t buffer_charge(uint64_t size) { return std::bit_ceil(std::max(size + 512, 4 * kKiB)) + 256; }

// Of a connected socket; 0 if the kernel does not give it.
int path_mtu_of(const Fd& socket) {
  return Address::local_end_of(socket.get()).family() == AF_INET ? socket_option(socket, SOL_IP, IP_MTU)
                                                                 : socket_option(socket, SOL_IPV6, IPV6_MTU);
}

}  // namespace

DatagramSocket::DatagramSocket(const Fd& stream, const LinkSpec& spec, Peer& peer)
    : socket_(socket(Address::local_end_of(stream.get()).family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  if (!socket_.valid()) throw errno_error("cannot open a UDP socket");
  // An IPv6 socket with an IPv4 peer goes by the options of IPv4.
  set_socket_option(socket_, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
  set_socket_option(socket_, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO);
  set_socket_option(socket_, SOL_IPV6, IPV6_DONTFRAG, 1);
  set_socket_option(socket_, SOL_IPV6, IPV6_V6ONLY, 0);
  size_buffers(spec);
  bind_beside(stream);

  const auto theirs = from_blob<UdpPort>(peer.exchange(to_json(UdpPort{Address::local_end_of(socket_.get()).port()})));
  const Address remote = Address::remote_end_of(stream.get()).with_port(theirs.port);
  if (connect(socket_.get(), remote.get(), remote.length()) != 0)
    throw errno_error("cannot send datagrams to " + remote.to_string(), "check the route to it");
  // Until now, anybody could send to it.
  while (recv(socket_.get(), nullptr, 0, 0) >= 0) {
  }
  if (path_mtu_of(socket_) == 0)
    throw errno_error("the kernel does not give the path's MTU", "run outside the emulator, or use tcp");
  if (spec.max_size > largest_datagram()) throw too_large(spec.max_size);

  // One byte more shows that a datagram was cut off.
  const size_t slot_bytes = (coalesces_ ? kLargestDatagram : spec.max_size) / 64 * 64 + 64;
  const size_t slots = std::min({kReceiveBytes / slot_bytes, kBatch, size_t{spec.depth}});
  buffer_ = spec.allocate({.bytes = slots * slot_bytes, .numa_node = spec.numa_node});
  slots_.resize(slots);
  reads_.resize(slots);
  received_.resize(slots);
  for (size_t index = 0; index < slots; ++index) {
    slots_[index] = {buffer_->bytes().data() + index * slot_bytes, slot_bytes};
    reads_[index].msg_hdr = {.msg_iov = &slots_[index], .msg_iovlen = 1};
  }
}

// The port has the number of the stream's, if that is free, so that one number is all that a firewall has to open.
// Connected sockets can share a port.
void DatagramSocket::bind_beside(const Fd& stream) {
  if (const int interface = socket_option(stream, SOL_SOCKET, SO_BINDTOIFINDEX); interface != 0)
    set_socket_option(socket_, SOL_SOCKET, SO_BINDTOIFINDEX, interface);
  const Address local = Address::local_end_of(stream.get());
  set_socket_option(socket_, SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(socket_.get(), local.get(), local.length()) == 0) return;
  const Address any_port = local.with_port(0);
  if (bind(socket_.get(), any_port.get(), any_port.length()) != 0)
    throw errno_error("cannot receive datagrams at " + local.host());
}

void DatagramSocket::size_buffers(const LinkSpec& spec) {
  const uint64_t wanted = std::min((spec.depth + kSpareDatagrams) * buffer_charge(spec.max_size), kGiB);
  for (const int option : {SO_SNDBUF, SO_RCVBUF}) {
    // The kernel doubles the size, and cuts it to the host's limit.
    if (static_cast<uint64_t>(socket_option(socket_, SOL_SOCKET, option)) < wanted)
      set_socket_option(socket_, SOL_SOCKET, option, static_cast<int>(wanted / 2));
  }
  ip::apply_options(socket_, spec.options);
  if (spec.depth == 1 || spec.options.has("no-offload")) return;
  segments_ = set_socket_option(socket_, SOL_UDP, UDP_SEGMENT, 0);
  // A full buffer counts a coalesced run as one drop, so runs are left whole only if the buffer should never fill.
  const auto granted = static_cast<uint64_t>(socket_option(socket_, SOL_SOCKET, SO_RCVBUF));
  const uint64_t usual_charge = std::bit_ceil(spec.max_size + 512) + 256;
  coalesces_ =
      granted >= (spec.depth + kSpareDatagrams) * usual_charge && set_socket_option(socket_, SOL_UDP, UDP_GRO, 1);
}

uint64_t DatagramSocket::largest_datagram() const {
  constexpr int kIpv4AndUdp = 28;
  constexpr int kIpv6AndUdp = 48;
  const int headers = Address::local_end_of(socket_.get()).is_ipv4() ? kIpv4AndUdp : kIpv6AndUdp;
  return std::clamp<int64_t>(path_mtu_of(socket_) - headers, 0, kLargestDatagram);
}

Error DatagramSocket::too_large(uint64_t size) const {
  return Error(fmt::format("a datagram of {} bytes does not fit the path's MTU, which leaves room for {}", size,
                           largest_datagram()),
               fmt::format("udp never fragments, so use {} {} or less, or raise the MTU along the path", flag("--size"),
                           largest_datagram()));
}

LinkFacts DatagramSocket::facts() const {
  LinkFacts facts;
  facts.add("largest_datagram_bytes", largest_datagram());
  ip::add_buffer_sizes(socket_, true, true, facts);
  facts.add("offload", segments_ ? (coalesces_ ? "gso gro" : "gso") : "none");
  return facts;
}

uint32_t DatagramSocket::drops() const {
  std::array<uint32_t, SK_MEMINFO_VARS> values{};
  socklen_t length = sizeof values;
  getsockopt(socket_.get(), SOL_SOCKET, SO_MEMINFO, values.data(), &length);
  return values[SK_MEMINFO_DROPS] * (coalesces_ ? kBatch : 1);
}

// Each packet has a call of its own. sendmmsg() gives no cause when it stops early, so a datagram that a filter had
// dropped would be sent again, and its loss go uncounted.
size_t DatagramSocket::send(std::span<iovec> runs, size_t size, bool segmented) {
  size_t datagrams = 0;
  for (iovec& run : runs) {
    while (run.iov_len > 0) {
      const size_t most = segmented && segments_ ? std::min(kBatch, kLargestDatagram / size) : 1;
      const iovec packet{run.iov_base, std::min(run.iov_len, most * size)};
      if (!(packet.iov_len == size ? send_one(packet) : send_segmented(packet, size))) return datagrams;
      run = {static_cast<std::byte*>(run.iov_base) + packet.iov_len, run.iov_len - packet.iov_len};
      datagrams += packet.iov_len / size;
    }
  }
  return datagrams;
}

bool DatagramSocket::send_one(const iovec& datagram) {
  return ::send(socket_.get(), datagram.iov_base, datagram.iov_len, 0) >= 0 || counts_as_sent(errno, datagram.iov_len);
}

bool DatagramSocket::send_segmented(iovec run, size_t size) {
  msghdr message{.msg_iov = &run, .msg_iovlen = 1};
  ControlSpace<uint16_t> control;
  set_control_value(message, control, SOL_UDP, UDP_SEGMENT, static_cast<uint16_t>(size));
  if (sendmsg(socket_.get(), &message, 0) >= 0) return true;
  // The route cannot take segmented packets, as when it lacks checksum offload or its MTU has shrunk.
  if (errno != EIO && errno != EINVAL) return counts_as_sent(errno, size);
  segments_ = false;
  return false;
}

// ECONNREFUSED is an ICMP error for an earlier datagram. A filter's drop gives EPERM, and a lost route its own error:
// those datagrams are lost like any other.
bool DatagramSocket::counts_as_sent(int error, size_t size) {
  if (error == EMSGSIZE) fault_ = too_large(size);
  return error != EAGAIN && error != EINTR && error != ECONNREFUSED && error != EMSGSIZE;
}

std::span<iovec> DatagramSocket::receive(size_t size) {
  int count = 1;
  if (reads_.size() > 1) {
    count = recvmmsg(socket_.get(), reads_.data(), reads_.size(), 0, nullptr);
  } else if (const ssize_t length = recv(socket_.get(), slots_.front().iov_base, slots_.front().iov_len, 0);
             length >= 0) {
    reads_.front().msg_len = length;
  } else {
    count = -1;
  }
  // Any other error is an ICMP message about a datagram, which will be found lost.
  if (count < 0 && errno == EMSGSIZE) fault_ = too_large(size);
  size_t kept = 0;
  for (int index = 0; index < count; ++index) {
    const size_t length = reads_[index].msg_len;
    if (length == size || (coalesces_ && length > 0 && length % size == 0))
      received_[kept++] = {slots_[index].iov_base, length};
  }
  return {received_.data(), kept};
}

}  // namespace rackgauge::udp
