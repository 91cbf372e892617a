// The responder makes a sealed memfd, and posts it to an abstract datagram socket that the initiator
// has bound. Any local process can write to that socket, so the descriptor comes with a secret.
#include "transport/shm/segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "base/crypto.h"

namespace rackgauge::shm {
namespace {

// Where to post the descriptor, and the secret to post with it: two results of random_hex().
constexpr size_t kHalfTicket = 32;
constexpr int kMaxStrayDatagrams = 1024;
constexpr const char* kSameHostHint =
    "shm needs both ends on one host and in one network namespace; otherwise use --transport tcp";

sockaddr_un mailbox_address(std::string_view ticket) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const std::string name = "rackgauge-shm-" + std::string(ticket.substr(0, kHalfTicket));
  name.copy(&address.sun_path[1], name.size());
  return address;
}

Fd datagram_socket() {
  Fd fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd.valid()) throw errno_error("cannot open a local socket");
  return fd;
}

// A datagram that carries the secret and one descriptor.
struct Envelope {
  Envelope() {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;
  ~Envelope() = default;

  std::array<char, kHalfTicket> secret{};
  alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int))> control{};
  iovec body{.iov_base = secret.data(), .iov_len = secret.size()};
  msghdr header{};
};

// Sealed, because a peer that shrank the file would crash us with SIGBUS.
Fd create_file(size_t bytes) {
  Fd file(memfd_create("rackgauge", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file.valid() || fallocate(file.get(), 0, 0, static_cast<off_t>(bytes)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw errno_error("cannot create shared memory", "use fewer threads or smaller messages");
  }
  return file;
}

void post_file(const Fd& file, std::string_view ticket) {
  if (ticket.size() != 2 * kHalfTicket) throw Error("the peer sent a malformed shared-memory address");
  sockaddr_un address = mailbox_address(ticket);
  Envelope envelope;
  ticket.copy(envelope.secret.data(), kHalfTicket, kHalfTicket);
  envelope.header.msg_name = &address;
  envelope.header.msg_namelen = sizeof address;
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  const int descriptor = file.get();
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  if (sendmsg(datagram_socket().get(), &envelope.header, MSG_NOSIGNAL) < 0) {
    throw errno_error("cannot hand shared memory to the client", kSameHostHint);
  }
}

Fd collect_file(const Fd& mailbox, std::string_view ticket) {
  for (int datagram = 0; datagram < kMaxStrayDatagrams; ++datagram) {
    Envelope envelope;
    if (recvmsg(mailbox.get(), &envelope.header, MSG_CMSG_CLOEXEC) < 0) break;
    const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) continue;
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
    Fd file(descriptor);
    if (secrets_equal({envelope.secret.data(), kHalfTicket}, ticket.substr(kHalfTicket))) return file;
  }
  throw Error("the peer's shared memory did not arrive", kSameHostHint);
}

Mapping offer_segment(size_t bytes, Peer& peer) {
  const Fd file = create_file(bytes);
  post_file(file, peer.exchange(""));
  peer.exchange("");
  return Mapping::shared(file, bytes);
}

Mapping obtain_segment(size_t bytes, Peer& peer) {
  const std::string ticket = random_hex() + random_hex();
  const Fd mailbox = datagram_socket();
  const sockaddr_un address = mailbox_address(ticket);
  if (bind(mailbox.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw errno_error("cannot bind a local socket");
  }
  peer.exchange(ticket);
  peer.exchange("");  // Answered once the descriptor is in the mailbox.
  const Fd file = collect_file(mailbox, ticket);
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || static_cast<size_t>(status.st_size) != bytes) {
    throw Error("the peer's shared memory has the wrong size", "run the same release of rackgauge at both ends");
  }
  return Mapping::shared(file, bytes);
}

}  // namespace

Mapping share_segment(size_t bytes, Role role, Peer& peer) {
  return role == Role::kResponder ? offer_segment(bytes, peer) : obtain_segment(bytes, peer);
}

}  // namespace rackgauge::shm
