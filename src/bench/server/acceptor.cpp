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
constexpr int kAdmissionsPerRound = 16;
constexpr size_t kOpeningBytes = 128;
constexpr Nanos kLongestWait = kSecond;
constexpr Nanos kPauseWithoutDescriptors = 20 * kMillisecond;

Fd spare_descriptor() { return Fd(open("/", O_PATH | O_CLOEXEC)); }

std::string peek(const Fd& socket) {
  std::string bytes(kOpeningBytes, '\0');
  bytes.resize(std::max<ssize_t>(recv(socket.get(), bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT), 0));
  return bytes;
}

}  // namespace

Acceptor::Acceptor(std::vector<Fd> listeners, bool needs_token, Nanos timeout, LogLine log)
    : listeners_(std::move(listeners)),
      needs_token_(needs_token),
      timeout_(timeout),
      log_(std::move(log)),
      spare_(spare_descriptor()) {}

std::vector<PendingConnection> Acceptor::wait(int wake_fd) {
  std::vector<pollfd> descriptors;
  descriptors.reserve(listeners_.size() + waiting_.size() + 1);
  for (const Fd& listener : listeners_) descriptors.push_back({listener.get(), POLLIN, 0});
  for (const Waiting& waiting : waiting_) descriptors.push_back({waiting.socket.get(), POLLIN, 0});
  descriptors.push_back({wake_fd, POLLIN, 0});
  const Deadline latest = Deadline::after(kLongestWait);
  wait_for_any(descriptors, waiting_.empty() ? latest : latest.or_sooner(waiting_.front().deadline));

  strangers_.clear();
  std::vector<PendingConnection> ready;
  std::deque<Waiting> still_waiting;
  for (size_t index = 0; index < waiting_.size(); ++index) {
    const bool readable = descriptors[listeners_.size() + index].revents != 0;
    if (attend(waiting_[index], readable, ready)) still_waiting.push_back(std::move(waiting_[index]));
  }
  waiting_ = std::move(still_waiting);
  for (size_t index = 0; index < listeners_.size(); ++index) {
    if (descriptors[index].revents != 0) admit_from(listeners_[index]);
  }
  return ready;
}

bool Acceptor::attend(Waiting& waiting, bool readable, std::vector<PendingConnection>& ready) {
  if (readable && waiting.opening.empty()) waiting.opening = peek(waiting.socket);
  try {
    std::optional<control::Message> opening = readable ? waiting.reader.read(waiting.socket) : std::nullopt;
    if (opening) {
      ready.push_back({std::move(waiting.socket), waiting.address, waiting.nonce, std::move(*opening)});
      return false;
    }
    if (waiting.deadline.expired()) throw Error(fmt::format("no greeting within {}", format_time(timeout_)));
    return true;
  } catch (const Error& error) {
    if (waiting.reader.heard_junk()) strangers_.push_back({waiting.address, waiting.opening, error});
    control::send_failure(waiting.socket, error);
    log_(fmt::format("{}: dropped: {}", waiting.address, error.what()));
    return false;
  }
}

void Acceptor::admit_from(const Fd& listener) {
  for (int admitted = 0; admitted < kAdmissionsPerRound; ++admitted) {
    Fd socket = accept_from(listener);
    if (!socket.valid()) {
      // The kernel complains of descriptors even if nobody calls, and only the first caller is known to be there.
      if (admitted > 0 || (errno != EMFILE && errno != ENFILE)) return;
      if (waiting_.empty()) return turn_away(listener);
      return waiting_.pop_front();
    }
    admit(std::move(socket));
  }
}

// Left in the queue, the caller would only hear nothing.
void Acceptor::turn_away(const Fd& listener) {
  const Error full = errno_error("the server cannot take a connection");
  spare_ = Fd();
  if (const Fd socket = accept_from(listener); socket.valid()) {
    control::send_failure(socket, full);
    log_(fmt::format("{}: refused: {}", Address::remote_end_of(socket.get()).to_string(), full.what()));
  } else if (errno != EAGAIN) {
    wait_until(Deadline::after(kPauseWithoutDescriptors));
  }
  spare_ = spare_descriptor();
}

void Acceptor::admit(Fd socket) {
  if (waiting_.size() == limits::kMaxUnprovenConnections) waiting_.pop_front();
  const control::Challenge challenge{.nonce = random_hex(), .needs_token = needs_token_};
  if (!control::send_if_possible(socket, challenge)) return;
  std::string address = Address::remote_end_of(socket.get()).to_string();
  waiting_.push_back({std::move(socket), std::move(address), challenge.nonce,
                      control::FrameReader(limits::kMaxOpeningMessage), Deadline::after(timeout_)});
}

}  // namespace rackgauge
