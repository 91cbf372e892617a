#include "bench/control/frame.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "base/units.h"

namespace rackgauge::control {
namespace {

constexpr size_t kHeaderBytes = kMagic.size() + sizeof(uint32_t);

}  // namespace

std::string to_frame(const Message& message) {
  const std::string body = encode(message);
  const uint32_t length = htonl(body.size());
  return std::string(kMagic).append(reinterpret_cast<const char*>(&length), sizeof length).append(body);
}

std::optional<Message> FrameReader::read(const Fd& socket) {
  if (!fill_to(socket, kMagic.size())) return std::nullopt;
  if (pending_.starts_with(kPerftestGreeting.substr(0, kMagic.size()))) {
    if (!fill_to(socket, kPerftestGreeting.size())) return std::nullopt;
    if (pending_ == kPerftestGreeting) {
      pending_.clear();
      return std::nullopt;
    }
  }
  if (!pending_.starts_with(kMagic)) {
    saw_other_protocol_ = true;
    throw Error("the other end does not speak rackgauge's protocol",
                "check the host and the port; if it is ub_bench, urma_perftest or a perftest client, run rackgauge's "
                "command of that name there too");
  }
  if (!fill_to(socket, kHeaderBytes)) return std::nullopt;
  uint32_t length = 0;
  std::memcpy(&length, &pending_[kMagic.size()], sizeof length);
  length = ntohl(length);
  if (length > longest_) {
    throw Error(fmt::format("a control message of {} bytes is over the limit of {}", length, format_size(longest_)));
  }
  if (!fill_to(socket, kHeaderBytes + length)) return std::nullopt;
  const std::string frame = std::exchange(pending_, {});
  return decode(std::string_view(frame).substr(kHeaderBytes));
}

bool FrameReader::fill_to(const Fd& socket, size_t length) {
  const size_t have = pending_.size();
  if (have >= length) return true;
  pending_.resize(length);
  const ssize_t received = recv(socket.get(), &pending_[have], length - have, 0);
  pending_.resize(have + std::max<ssize_t>(received, 0));
  if (received == 0 || (received < 0 && errno != EAGAIN)) {
    const int error = received == 0 ? 0 : errno;
    throw Error(received == 0 ? "the connection was closed" : "the connection broke: " + errno_text(error),
                "check that the other end is still running, and what it printed", network_error_code(error));
  }
  return pending_.size() == length;
}

}  // namespace rackgauge::control
