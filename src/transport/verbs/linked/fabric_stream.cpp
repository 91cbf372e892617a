// A FabricStream over rsockets, librdmacm's own stream sockets.
#include <fcntl.h>

#include "base/wait.h"
#include "transport/verbs/driver.h"
#include "transport/verbs/linked/library.h"

namespace rackgauge::verbs {
namespace {

constexpr int kSliceMilliseconds = 50;
constexpr Nanos kRetryPause = 100 * kMillisecond;

class Rsocket final : public FabricStream {
 public:
  explicit Rsocket(int socket) : socket_(socket) {
    if (socket_ < 0) throw errno_error("librdmacm cannot open a socket", kManagerHint);
    manager_.rfcntl(socket_, F_SETFL, O_NONBLOCK);
  }
  ~Rsocket() override { manager_.rclose(socket_); }

  int get() const { return socket_; }

  // Waits in short slices, because Ctrl-C cannot wake this kind of socket.
  bool wait_for(short events, Deadline deadline) const {
    do {
      wait_until(Deadline::after(0));
      pollfd descriptor{.fd = socket_, .events = events, .revents = 0};
      if (manager_.rpoll(&descriptor, 1, kSliceMilliseconds) > 0)
        return (descriptor.revents & (POLLERR | POLLHUP)) == 0;
    } while (!deadline.expired());
    return false;
  }

  std::optional<size_t> read(std::span<std::byte> bytes) override {
    const ssize_t received = manager_.rrecv(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT);
    return received == 0 ? std::nullopt : moved(received);
  }

  std::optional<size_t> write(std::span<const std::byte> bytes) override {
    return moved(manager_.rsend(socket_, bytes.data(), bytes.size(), MSG_DONTWAIT));
  }

 private:
  static std::optional<size_t> moved(ssize_t result) {
    if (result >= 0) return result;
    return errno == EAGAIN ? std::optional<size_t>(0) : std::nullopt;
  }

  const ConnectionManager& manager_ = ConnectionManager::load();
  int socket_;
};

std::unique_ptr<Rsocket> open_bound(int family, const std::string& host, uint16_t port, Deadline deadline) {
  const ConnectionManager& manager = ConnectionManager::load();
  if (host.empty()) return std::make_unique<Rsocket>(manager.rsocket(family, SOCK_STREAM, 0));
  const Address local = Address::resolve(host, port, deadline).front();
  auto socket = std::make_unique<Rsocket>(manager.rsocket(local.family(), SOCK_STREAM, 0));
  if (manager.rbind(socket->get(), local.get(), local.length()) != 0) {
    throw errno_error("librdmacm cannot bind to " + local.to_string(), kManagerHint);
  }
  return socket;
}

}  // namespace

std::unique_ptr<FabricStream> open_fabric_stream(const FabricAddresses& addresses, Deadline deadline) {
  const ConnectionManager& manager = ConnectionManager::load();
  if (addresses.remote.empty()) {
    const std::unique_ptr<Rsocket> listener =
        open_bound(AF_UNSPEC, addresses.local.empty() ? "0.0.0.0" : addresses.local, addresses.port, deadline);
    if (manager.rlisten(listener->get(), 1) != 0) throw errno_error("librdmacm cannot listen", kManagerHint);
    if (!listener->wait_for(POLLIN, deadline)) throw Error("no client came");
    return std::make_unique<Rsocket>(manager.raccept(listener->get(), nullptr, nullptr));
  }
  const Address remote = Address::resolve(addresses.remote, addresses.port, deadline).front();
  do {
    std::unique_ptr<Rsocket> socket = open_bound(remote.family(), addresses.local, 0, deadline);
    const bool at_once = manager.rconnect(socket->get(), remote.get(), remote.length()) == 0;
    if (at_once || (errno == EINPROGRESS && socket->wait_for(POLLOUT, deadline))) return socket;
    wait_until(deadline.or_sooner(Deadline::after(kRetryPause)));
  } while (!deadline.expired());
  throw Error("no connection through librdmacm in time",
              "start rackgauge's server there with the same flag, and give its RDMA interface's address");
}

}  // namespace rackgauge::verbs
