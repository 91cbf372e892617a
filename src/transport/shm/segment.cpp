// The responder makes a sealed memfd, and posts it to an abstract datagram socket that the initiator
// has bound. Any local process can write to that socket, so the descriptor comes with a secret.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/control_message.h"
#include "base/crypto.h"
#include "transport/shm/shm.h"

namespace rackgauge::shm {
namespace {

// Where to post the descriptor, and the secret to post with it: two results of random_hex().
constexpr size_t kHalfToken = 32;
constexpr int kMaxStrayDatagrams = 1024;

std::string same_host_hint() {
  return spell_flags("shm needs both ends on one host and in one network namespace; otherwise use --transport tcp");
}

sockaddr_un mailbox_address(std::string_view token) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const std::string name = "rackgauge-shm-" + std::string(token.substr(0, kHalfToken));
  name.copy(&address.sun_path[1], name.size());
  return address;
}

Fd datagram_socket() {
  Fd fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd.valid()) throw errno_error("cannot open a local socket");
  return fd;
}

// A datagram that carries the secret and one descriptor.
struct FdMessage {
  // `header` points into the object, so it must stay where it is.
  FdMessage() = default;
  FdMessage(const FdMessage&) = delete;

  std::array<char, kHalfToken> secret{};
  ControlSpace<int> control;
  iovec body{.iov_base = secret.data(), .iov_len = secret.size()};
  // Without the padding there is no room for a second descriptor, so the kernel closes any that comes along.
  msghdr header{.msg_iov = &body, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_LEN(sizeof(int))};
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

void post_file(const Fd& file, std::string_view token) {
  if (token.size() != 2 * kHalfToken) throw Error("the peer sent a malformed shared-memory address");
  sockaddr_un address = mailbox_address(token);
  FdMessage message;
  token.copy(message.secret.data(), kHalfToken, kHalfToken);
  message.header.msg_name = &address;
  message.header.msg_namelen = sizeof address;
  set_control_value(message.header, message.control, SOL_SOCKET, SCM_RIGHTS, file.get());
  if (sendmsg(datagram_socket().get(), &message.header, MSG_NOSIGNAL) < 0) {
    throw errno_error("cannot hand shared memory to the client", same_host_hint());
  }
}

Fd collect_file(const Fd& mailbox, std::string_view token) {
  for (int datagram = 0; datagram < kMaxStrayDatagrams; ++datagram) {
    FdMessage message;
    if (recvmsg(mailbox.get(), &message.header, MSG_CMSG_CLOEXEC) < 0) break;
    const std::optional<int> descriptor = control_value<int>(message.header, SOL_SOCKET, SCM_RIGHTS);
    if (!descriptor) continue;
    Fd file(*descriptor);
    if (secrets_equal({message.secret.data(), kHalfToken}, token.substr(kHalfToken))) return file;
  }
  throw Error("the peer's shared memory did not arrive", same_host_hint());
}

Mapping offer_segment(size_t bytes, Peer& peer) {
  const Fd file = create_file(bytes);
  post_file(file, peer.exchange(""));
  peer.exchange("");
  return Mapping::shared(file, bytes);
}

}  // namespace

Mapping share_segment(size_t bytes, Role role, Peer& peer) {
  if (role == Role::kResponder) return offer_segment(bytes, peer);
  const std::string token = random_hex() + random_hex();
  const Fd mailbox = datagram_socket();
  const sockaddr_un address = mailbox_address(token);
  if (bind(mailbox.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw errno_error("cannot bind a local socket");
  }
  peer.exchange(token);
  peer.exchange("");  // Answered once the descriptor is in the mailbox.
  const Fd file = collect_file(mailbox, token);
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || static_cast<size_t>(status.st_size) != bytes) {
    throw Error("the peer's shared memory has the wrong size", "run the same release of rackgauge at both ends");
  }
  return Mapping::shared(file, bytes);
}

}  // namespace rackgauge::shm
