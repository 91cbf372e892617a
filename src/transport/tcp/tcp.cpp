// One TCP connection per worker, over IPv4 or IPv6. The peer's worker carries out one-sided operations.
#include <poll.h>

#include <cerrno>

#include "transport/ip/settings.h"
#include "transport/registry.h"
#include "transport/stream/initiator.h"
#include "transport/stream/responders.h"
#include "transport/tcp/settings.h"
#include "transport/tcp/timestamps.h"

namespace rackgauge {
namespace {

class SocketPipe {
 public:
  static constexpr bool kIsSocket = true;

  SocketPipe(const Fd& socket, std::unique_ptr<tcp::Timestamper> stamper)
      : socket_(socket.get()), stamper_(std::move(stamper)) {}

  ssize_t read(std::span<std::byte> bytes) {
    const ssize_t received = stamper_ ? stamper_->read(bytes) : recv(socket_, bytes.data(), bytes.size(), 0);
    return received == 0 ? -1 : bytes_moved(received);
  }

  ssize_t write(std::span<const std::byte> bytes) {
    return bytes_moved(stamper_ ? stamper_->write(bytes) : send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
  }

  void wait(bool reading, bool writing, Nanos limit) const {
    pollfd descriptor{
        .fd = socket_, .events = static_cast<short>((reading ? POLLIN : 0) | (writing ? POLLOUT : 0)), .revents = 0};
    const timespec timeout = to_timespec(limit);
    ppoll(&descriptor, 1, &timeout, nullptr);
    if (stamper_ && (descriptor.revents & POLLERR) != 0) stamper_->collect();
  }

  std::vector<OpStamps> take_stamps() { return stamper_ ? stamper_->take() : std::vector<OpStamps>(); }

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
  std::unique_ptr<tcp::Timestamper> stamper_;
  int error_ = 0;
};

class TcpConnection final : public Connection {
 public:
  TcpConnection(const LinkSpec& spec, Role role, Peer& peer)
      : spec_(spec),
        buffers_(spec, role),
        socket_(tcp::open_connection(spec.options, peer)),
        facts_(ip::exchange_facts(socket_, tcp::describe_connection(socket_, spec.options), peer)) {}

  LinkFacts facts() const override { return facts_; }
  std::optional<int> tcp_socket() const override { return socket_.get(); }

  std::unique_ptr<Responder> respond(const StepParams& step) override {
    return stream::make_responder(pipe_for(step, Role::kResponder), buffers_, spec_, step.size);
  }

  std::unique_ptr<Initiator> initiate(const StepParams& step) override {
    return std::make_unique<stream::StreamInitiator<SocketPipe>>(pipe_for(step, Role::kInitiator), buffers_, spec_,
                                                                 step.size);
  }

 private:
  SocketPipe pipe_for(const StepParams& step, Role role) const {
    return {socket_, tcp::Timestamper::make(socket_.get(), role, spec_, step)};
  }

  LinkSpec spec_;
  stream::Buffers buffers_;
  Fd socket_;
  LinkFacts facts_;
};

}  // namespace

Transport tcp_transport() {
  return {.name = "tcp",
          .summary = "TCP over IPv4 or IPv6",
          .capabilities = {.devices = DeviceKind::kInterface, .uses_tcp = true},
          .options = {dscp_option(), ip::socket_options(), tcp::options()},
          .connect = [](const LinkSpec& spec, Role role, Peer* peer) -> std::unique_ptr<Connection> {
            return std::make_unique<TcpConnection>(spec, role, *peer);
          },
          .numa_node = ip::numa_node,
          .devices = inventory::read_interfaces};
}

}  // namespace rackgauge
