#include "agent/serving/call_server.h"

#include <cstring>

#include "agent/limits.h"
#include "base/socket.h"

namespace rackgauge::agent {
namespace {

std::optional<uid_t> peer_uid(const Fd& socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  const bool known = getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 &&
                     credentials.uid != static_cast<uid_t>(-1);
  return known ? std::optional(credentials.uid) : std::nullopt;
}

}  // namespace

std::string framed(std::string_view message) {
  const auto length = static_cast<int32_t>(message.size());
  return std::string(reinterpret_cast<const char*>(&length), sizeof length).append(message);
}

class CallServer::Connection {
 public:
  Connection(CallServer& server, Fd socket)
      : server_(server),
        socket_(std::move(socket)),
        readable_(server.loop_, socket_.get(), EV_READ | EV_PERSIST, [this] { step(&Connection::receive); }),
        writable_(server.loop_, socket_.get(), EV_WRITE | EV_PERSIST, [this] { step(&Connection::send_some); }),
        deadline_(server.loop_, -1, 0, [this] { close(); }) {
    readable_.start();
    deadline_.start(limits::kTimeout);
  }

 private:
  // Each step returns whether there is more to do.
  void step(bool (Connection::*work)()) try {
    if (!(this->*work)()) close();
  } catch (const std::exception&) {
    close();
  }

  void close() {
    server_.connections_.remove_if([this](const Connection& each) { return &each == this; });
  }

  // Takes `bytes` as what is left to send, and closes the oldest other connections while all hold too much.
  void hold(std::string bytes) {
    bytes_.swap(bytes);
    sent_ = 0;
    size_t held = 0;
    for (const Connection& each : server_.connections_) held += each.bytes_.size();
    server_.connections_.remove_if([&](const Connection& each) {
      const bool goes = held > limits::kUnsentBytes && &each != this && !each.bytes_.empty();
      if (goes) held -= each.bytes_.size();
      return goes;
    });
  }

  bool receive() {
    std::array<char, 4096> piece{};
    const ssize_t got = recv(socket_.get(), piece.data(), piece.size(), 0);
    if (got <= 0) return got < 0 && errno == EAGAIN;
    bytes_.append(piece.data(), got);
    uint32_t length = 0;
    if (bytes_.size() < sizeof length) return true;
    std::memcpy(&length, bytes_.data(), sizeof length);
    if (length > limits::kRequestBytes) return false;
    if (bytes_.size() < sizeof length + length) return true;
    Reply reply = server_.handler_(std::string_view(bytes_).substr(sizeof length, length), peer_uid(socket_));
    hold(framed(reply.message));
    more_ = std::move(reply.more);
    readable_.stop();
    writable_.start();
    return !reply.message.empty();
  }

  bool send_some() {
    if (sent_ == bytes_.size()) {
      std::optional<std::string> piece = more_ ? more_() : std::nullopt;
      if (!piece) return false;
      hold(*std::move(piece));
    }
    const ssize_t count = send(socket_.get(), &bytes_[sent_], bytes_.size() - sent_, MSG_NOSIGNAL);
    if (count < 0) return errno == EAGAIN;
    sent_ += count;
    deadline_.start(limits::kTimeout);
    return true;
  }

  CallServer& server_;
  Fd socket_;
  Watch readable_;
  Watch writable_;
  Watch deadline_;
  std::string bytes_;
  size_t sent_ = 0;
  std::function<std::optional<std::string>()> more_;
};

CallServer::CallServer(const Loop& loop, std::span<const Fd> listeners, Handler handler)
    : loop_(loop), handler_(std::move(handler)), resume_(loop, -1, 0, [this] {
        for (Watch& watch : watches_) watch.start();
      }) {
  for (const Fd& listener : listeners)
    watches_.emplace_back(loop, listener.get(), EV_READ | EV_PERSIST, [this, &listener] { accept_one(listener); })
        .start();
}

CallServer::~CallServer() = default;

void CallServer::accept_one(const Fd& listener) {
  Fd socket = accept_from(listener);
  if (socket.valid()) {
    if (connections_.size() >= limits::kConnections) connections_.pop_front();
    connections_.emplace_back(*this, std::move(socket));
  } else if (errno == EMFILE || errno == ENFILE) {
    for (Watch& watch : watches_) watch.stop();
    resume_.start(kPauseWithoutDescriptors);
  }
}

}  // namespace rackgauge::agent
