// One TCP connection per worker, over IPv4 or IPv6. The peer's worker carries out one-sided operations.
#include <poll.h>

#include <cerrno>

#include "transport/registry.h"
#include "transport/stream/initiator.h"
#include "transport/stream/responders.h"

namespace rackgauge {
namespace {

class SocketPipe {
 public:
  explicit SocketPipe(const Fd& socket) : socket_(socket.get()) {}

  ssize_t read(std::span<std::byte> bytes) {
    const ssize_t received = recv(socket_, bytes.data(), bytes.size(), 0);
    return received == 0 ? -1 : bytes_moved(received);
  }

  ssize_t write(std::span<const std::byte> bytes) {
    return bytes_moved(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
  }

  void wait(bool reading, bool writing, Nanos limit) const {
    pollfd descriptor{
        .fd = socket_, .events = static_cast<short>((reading ? POLLIN : 0) | (writing ? POLLOUT : 0)), .revents = 0};
    const timespec timeout = to_timespec(limit);
    ppoll(&descriptor, 1, &timeout, nullptr);
  }

  Error failure() const {
    return Error(error_ == 0 ? "a data connection was closed" : "a data connection broke: " + errno_text(error_),
                 "check that the other end is still running, and any firewall or proxy between the two",
                 network_error_code(error_));
  }

 private:
  ssize_t bytes_moved(ssize_t result) {
    if (result >= 0) return result;
    if (errno == EAGAIN || errno == EINTR) return 0;
    error_ = errno;
    return -1;
  }

  int socket_;
  int error_ = 0;
};

class TcpConnection final : public Connection {
 public:
  TcpConnection(const LinkSpec& spec, Role role, Peer& peer)
      : spec_(spec), buffers_(spec, role), socket_(peer.open_stream({})) {}

  std::optional<int> tcp_socket() const override { return socket_.get(); }

  std::unique_ptr<Responder> respond(const StepParams& step) override {
    return stream::make_responder(SocketPipe(socket_), buffers_, spec_, step.size);
  }

  std::unique_ptr<Initiator> initiate(const StepParams& step) override {
    return std::make_unique<stream::StreamInitiator<SocketPipe>>(SocketPipe(socket_), buffers_, spec_, step.size);
  }

 private:
  LinkSpec spec_;
  stream::Buffers buffers_;
  Fd socket_;
};

}  // namespace

Transport tcp_transport() {
  return {.name = "tcp",
          .summary = "TCP over IPv4 or IPv6",
          .capabilities = {.devices = DeviceKind::kInterface, .uses_tcp = true},
          .connect = [](const LinkSpec& spec, Role role, Peer* peer) -> std::unique_ptr<Connection> {
            return std::make_unique<TcpConnection>(spec, role, *peer);
          },
          .devices = inventory::read_interfaces};
}

}  // namespace rackgauge
