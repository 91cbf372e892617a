#include "support/link_pair.h"

#include <sys/socket.h>

#include <array>
#include <future>

#include "base/wait.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

std::array<Fd, 2> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type, 0, ends.data()) != 0) throw errno_error("socketpair");
  return {Fd(ends[0]), Fd(ends[1])};
}

std::array<Fd, 2> loopback_connection() {
  const Deadline deadline = Deadline::after(kSecond);
  const Fd listener = listen_on(Address::resolve("127.0.0.1", 0, deadline).front());
  const Address address = Address::local_end_of(listener.get());
  Fd near = connect_to({&address, 1}, deadline);
  wait_readable(listener.get(), deadline);
  return {accept_from(listener), std::move(near)};
}

class LocalPeer final : public Peer {
 public:
  LocalPeer(Fd control, Fd stream) : control_(std::move(control)), stream_(std::move(stream)) {}

  std::string exchange(std::string_view blob) override {
    std::string message = "." + std::string(blob);
    send(control_.get(), message.data(), message.size(), MSG_NOSIGNAL);
    message.resize(1 << 16);
    const ssize_t length = recv(control_.get(), message.data(), message.size(), 0);
    if (length <= 0) throw Error("the other end gave up");
    return message.substr(1, length - 1);
  }

  Fd open_stream(const SocketSettings& /*settings*/) override { return std::move(stream_); }
  std::optional<Address> local_address() const override { return std::nullopt; }

 private:
  Fd control_;
  Fd stream_;
};

}  // namespace

LinkPair::LinkPair(std::string_view transport, const LinkSpec& spec) : LinkPair(*find_transport(transport), spec) {}

LinkPair::LinkPair(const Transport& transport, const LinkSpec& spec) : depth(spec.depth) {
  std::array<Fd, 2> control = socket_pair(SOCK_SEQPACKET);
  std::array<Fd, 2> stream = loopback_connection();
  const auto connect = [&](Role role, size_t end) {
    LocalPeer peer(std::move(control[end]), std::move(stream[end]));
    return transport.connect(spec, role, &peer);
  };
  std::future<std::unique_ptr<Connection>> answering = std::async(std::launch::async, connect, Role::kResponder, 0);
  near = connect(Role::kInitiator, 1);
  far = answering.get();
}

void LinkPair::begin_step(const StepParams& step) {
  responder = far->respond(step);
  initiator = near->initiate(step);
}

uint64_t LinkPair::reap() const {
  std::array<Completion, 64> batch{};
  uint64_t ops = 0;
  for (const Completion& completion : std::span(batch).first(initiator->reap(batch).completions)) {
    ops += completion.count;
  }
  return ops;
}

uint64_t LinkPair::carry(uint64_t ops) const {
  uint64_t posted = 0;
  uint64_t completed = 0;
  std::vector<bool> is_complete(ops);
  Deadline deadline = Deadline::after(kSecond);
  while (completed < ops && !initiator->fault() && !deadline.expired()) {
    const uint64_t room = std::min(completed + depth, ops) - posted;
    if (room > 0) posted += initiator->post(posted, room);
    if (room > 0 && posted == ops) initiator->flush();
    const Progress served = responder ? responder->serve() : Progress::kIdle;
    if (served == Progress::kFailed) break;
    std::array<Completion, 64> batch{};
    const Reaped reaped = initiator->reap(batch);
    for (const auto& [first, count] : std::span(batch).first(reaped.completions)) {
      for (uint64_t op = first; op < first + count; ++op, ++completed) {
        if (op >= posted || is_complete[op]) throw Error(fmt::format("operation {} is not in flight", op));
        is_complete[op] = true;
      }
    }
    if (reaped.completions > 0 || served == Progress::kMoved) deadline = Deadline::after(kSecond);
  }
  return completed;
}

}  // namespace rackgauge
