#include "compat/socket_bridge.h"

#include <poll.h>

namespace rackgauge::compat {
namespace {

// A stream has no descriptor to wait on, so it is polled: often while it is in use, and seldom in between.
constexpr Nanos kShortestPause = 50 * kMicrosecond;
constexpr Nanos kLongestPause = 5 * kMillisecond;
constexpr Nanos kLongestFlush = 500 * kMillisecond;

// Bytes on their way in one direction.
class CopyBuffer {
 public:
  // Returns whether any moved; none once either side has ended.
  std::optional<bool> move(auto read, auto write) {
    if (pending_.empty()) {
      const std::optional<size_t> count = read(std::span(buffer_));
      if (!count) return std::nullopt;
      pending_ = std::span(buffer_).first(*count);
    }
    if (pending_.empty()) return false;
    const std::optional<size_t> count = write(pending_);
    if (!count) return std::nullopt;
    pending_ = pending_.subspan(*count);
    return *count > 0;
  }

  bool is_empty() const { return pending_.empty(); }

 private:
  std::array<std::byte, 16384> buffer_{};
  std::span<const std::byte> pending_;
};

std::optional<size_t> moved(ssize_t result) {
  if (result > 0) return result;
  return result < 0 && errno == EAGAIN ? std::optional<size_t>(0) : std::nullopt;
}

}  // namespace

SocketBridge::SocketBridge(std::unique_ptr<FabricStream> stream) : stream_(std::move(stream)) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw errno_error("cannot open a socket");
  inner_ = Fd(ends[0]);
  outer_ = Fd(ends[1]);
  thread_ = std::thread([this] { pump(); });
}

SocketBridge::~SocketBridge() {
  closing_ = true;
  thread_.join();
}

void SocketBridge::pump() {
  CopyBuffer outward;
  CopyBuffer inward;
  Nanos pause = kShortestPause;
  Deadline deadline = Deadline::after(kNever);
  while (!deadline.expired()) {
    if (closing_) deadline = deadline.or_sooner(Deadline::after(kLongestFlush));
    const std::optional<bool> sent =
        outward.move([&](auto bytes) { return moved(recv(inner_.get(), bytes.data(), bytes.size(), 0)); },
                     [&](auto bytes) { return stream_->write(bytes); });
    // With nobody left to read them, bytes are dropped, so that those going out still can.
    const std::optional<bool> received =
        inward.move([&](auto bytes) { return stream_->read(bytes); },
                    [&](auto bytes) {
                      return std::optional(
                          moved(send(inner_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL)).value_or(bytes.size()));
                    });
    if (received == true || sent == true) {
      pause = kShortestPause;
      continue;
    }
    if (!received || !sent) break;
    pollfd descriptor{.fd = outward.is_empty() ? inner_.get() : -1, .events = POLLIN, .revents = 0};
    const timespec timeout = to_timespec(pause);
    ppoll(&descriptor, 1, &timeout, nullptr);
    pause = std::min(pause + pause / 2, kLongestPause);
  }
  shutdown(inner_.get(), SHUT_RDWR);
}

}  // namespace rackgauge::compat
