#include "bench/server/acceptor.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>

#include "base/crypto.h"
#include "base/socket.h"
#include "base/wait.h"
#include "bench/control/channel.h"
#include "bench/limits.h"

namespace rackgauge {
namespace {

// Few enough that a flood cannot push out a client between its challenge and its answer.
constexpr int kAcceptsPerRound = 16;
constexpr size_t kPeekedBytes = 128;
constexpr Nanos kLongestWait = kSecond;
constexpr Nanos kPauseWithoutDescriptors = 20 * kMillisecond;

Fd spare_descriptor() { return Fd(open("/", O_PATH | O_CLOEXEC)); }

std::string peek(const Fd& socket) {
  std::string bytes(kPeekedBytes, '\0');
  bytes.resize(std::max<ssize_t>(recv(socket.get(), bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT), 0));
  return bytes;
}

}  // namespace

Acceptor::Acceptor(std::vector<Fd> listeners, bool needs_token, Nanos timeout, ServerHooks& hooks)
    : listeners_(std::move(listeners)),
      needs_token_(needs_token),
      timeout_(timeout),
      hooks_(hooks),
      spare_(spare_descriptor()) {}

std::vector<PendingConnection> Acceptor::wait() {
  std::vector<pollfd> descriptors;
  descriptors.reserve(listeners_.size() + waiting_.size() + 1);
  for (const Fd& listener : listeners_) descriptors.push_back({listener.get(), POLLIN, 0});
  for (const Challenged& connection : waiting_) descriptors.push_back({connection.socket.get(), POLLIN, 0});
  descriptors.push_back({hooks_.wake_fd(), POLLIN, 0});
  const Deadline latest = Deadline::after(kLongestWait);
  wait_for_any(descriptors, waiting_.empty() ? latest : latest.or_sooner(waiting_.front().deadline));

  std::vector<PendingConnection> ready;
  std::deque<Challenged> still_waiting;
  for (size_t index = 0; index < waiting_.size(); ++index) {
    const bool readable = descriptors[listeners_.size() + index].revents != 0;
    if (read_from(waiting_[index], readable, ready)) still_waiting.push_back(std::move(waiting_[index]));
  }
  waiting_ = std::move(still_waiting);
  for (size_t index = 0; index < listeners_.size(); ++index) {
    if (descriptors[index].revents != 0) accept_some(listeners_[index]);
  }
  return ready;
}

bool Acceptor::read_from(Challenged& connection, bool readable, std::vector<PendingConnection>& ready) {
  if (readable && connection.first_bytes.empty()) connection.first_bytes = peek(connection.socket);
  try {
    std::optional<control::Message> message = readable ? connection.reader.read(connection.socket) : std::nullopt;
    if (message) {
      ready.push_back({std::move(connection.socket), connection.address, connection.nonce, std::move(*message)});
      return false;
    }
    if (connection.deadline.expired()) throw Error(fmt::format("no greeting within {}", format_time(timeout_)));
    return true;
  } catch (const Error& error) {
    control::send_failure(connection.socket, error);
    hooks_.log(fmt::format("{}: dropped: {}", connection.address, error.what()));
    if (connection.reader.saw_other_protocol()) hooks_.dropped({connection.address, connection.first_bytes, error});
    return false;
  }
}

void Acceptor::accept_some(const Fd& listener) {
  for (int accepted = 0; accepted < kAcceptsPerRound; ++accepted) {
    Fd socket = accept_from(listener);
    if (!socket.valid()) {
      // Out of descriptors, accept() fails even if the queue is empty. Only the first connection is known to exist.
      if (accepted > 0 || (errno != EMFILE && errno != ENFILE)) return;
      if (waiting_.empty()) return refuse_one(listener);
      return waiting_.pop_front();
    }
    challenge(std::move(socket));
  }
}

// A client that was left in the listen queue would time out without learning why.
void Acceptor::refuse_one(const Fd& listener) {
  const Error full = errno_error("the server cannot take a connection");
  spare_ = Fd();
  if (const Fd socket = accept_from(listener); socket.valid()) {
    control::send_failure(socket, full);
    hooks_.log(fmt::format("{}: refused: {}", Address::remote_end_of(socket.get()).to_string(), full.what()));
  } else if (errno != EAGAIN) {
    wait_until(Deadline::after(kPauseWithoutDescriptors));
  }
  spare_ = spare_descriptor();
}

void Acceptor::challenge(Fd socket) {
  if (waiting_.size() == limits::kMaxUnprovenConnections) waiting_.pop_front();
  const control::Challenge message{.nonce = random_hex(), .needs_token = needs_token_};
  if (!control::send_if_possible(socket, message)) return;
  std::string address = Address::remote_end_of(socket.get()).to_string();
  waiting_.push_back({std::move(socket), std::move(address), message.nonce,
                      control::FrameReader(limits::kMaxOpeningMessage), Deadline::after(timeout_)});
}

}  // namespace rackgauge
