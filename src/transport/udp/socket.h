#pragma once

#include <sys/socket.h>

#include "transport/transport.h"

namespace rackgauge::udp {

// The most datagrams in one segmented send, since older kernels take no more, and the most runs in one receive.
inline constexpr size_t kBatch = 64;
// The largest payload of an IPv4 packet, which a segmented send or a coalesced receive must fit too.
inline constexpr uint64_t kLargestDatagram = 65'507;

// A UDP socket that is connected to the peer, so the kernel passes it nobody else's datagrams. It never fragments.
//
// A "run" is one or more datagrams of the step's size, back to back in memory.
class DatagramSocket {
 public:
  // Takes its addresses and its interface from `stream`, the TCP connection by which the peer was admitted. Throws if
  // the path cannot carry the spec's largest size.
  DatagramSocket(const Fd& stream, const LinkSpec& spec, Peer& peer);

  const Fd& fd() const { return socket_; }
  LinkFacts facts() const;

  // Sends the start of the runs, and cuts that off them. Returns how many datagrams have gone, counting those that this
  // host's own filter or routing refused. With `segmented`, the kernel or the adapter may take a run as one packet and
  // split it later (GSO).
  size_t send(std::span<iovec> runs, size_t size, bool segmented);
  // The runs that have arrived, which stay valid until the next call. Datagrams of another size are left out.
  std::span<iovec> receive(size_t size);

  // Set by either call if the socket can no longer be used.
  const std::optional<Error>& fault() const { return fault_; }
  // A running total of the datagrams that found the receive buffer full. Where runs are coalesced, each drop counts as
  // a whole batch, so that the link is never blamed for it.
  uint32_t drops() const;

 private:
  void bind_beside(const Fd& stream);
  void size_buffers(const LinkSpec& spec);
  uint64_t largest_datagram() const;
  Error too_large(uint64_t size) const;
  // These three return false if it is to be sent again.
  bool send_one(const iovec& datagram);
  bool send_segmented(iovec run, size_t size);
  bool counts_as_sent(int error, size_t size);

  Fd socket_;
  bool segments_ = false;
  bool coalesces_ = false;
  std::optional<Error> fault_;

  std::unique_ptr<memory::Buffer> buffer_;
  std::vector<iovec> slots_;
  std::vector<mmsghdr> reads_;
  std::vector<iovec> received_;
};

}  // namespace rackgauge::udp
