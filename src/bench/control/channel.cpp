#include "bench/control/channel.h"

#include <fmt/core.h>

#include <array>

#include "base/options.h"
#include "base/socket.h"
#include "base/wait.h"
#include "bench/limits.h"

namespace rackgauge::control {
namespace {

constexpr Nanos kWaitForExplanation = 50 * kMillisecond;

}  // namespace

Channel::Channel(Fd socket, Nanos timeout)
    : socket_(std::move(socket)),
      reader_(limits::kMaxControlMessage),
      timeout_(timeout),
      silence_ends_(Deadline::after(timeout)) {}

void Channel::set_timeout(Nanos timeout) {
  timeout_ = timeout;
  silence_ends_ = Deadline::after(timeout);
}

void Channel::send(const Message& message) {
  const int error = send_all(socket_, to_frame(message), Deadline::after(timeout_));
  if (error != 0) {
    throw_first_cause(Error("cannot send on the control connection: " + errno_text(error),
                            "check that the other end is still running", network_error_code(error)));
  }
}

std::optional<Message> Channel::listen(Deadline until, int wake_fd) {
  while (true) {
    std::array<pollfd, 2> descriptors = {{{socket_.get(), POLLIN, 0}, {wake_fd, POLLIN, 0}}};
    wait_for_any(descriptors, until.or_sooner(silence_ends_));
    if (descriptors[0].revents != 0) {
      if (std::optional<Message> message = read_message()) return message;
    }
    if (descriptors[1].revents != 0) return std::nullopt;
    if (silence_ends_.expired()) {
      throw Error(fmt::format("no answer for {}", format_time(timeout_)),
                  "the other end may be frozen or unreachable; if it is only slow, raise " + flag("--timeout"),
                  ErrorCode::kTimeout);
    }
    if (until.expired()) return std::nullopt;
  }
}

std::optional<Message> Channel::read_message() {
  std::optional<Message> message = reader_.read(socket_);
  if (!message) return std::nullopt;
  silence_ends_ = Deadline::after(timeout_);
  if (const auto* failure = std::get_if<Failure>(&*message)) {
    failure_heard_ = true;
    const std::string cause = "the other end reports: " + failure->cause;
    if (failure->interrupted) throw Error(cause, failure->hint, ErrorKind::kInterrupted);
    throw Error(cause, failure->hint, static_cast<ErrorCode>(failure->code));
  }
  return message;
}

void Channel::throw_first_cause(const Error& fault) {
  const Deadline deadline = Deadline::after(kWaitForExplanation);
  while (!deadline.expired() && wait_readable(socket_.get(), deadline)) read_message();
  throw Error(fault);
}

void Channel::report(const Error& error) const {
  if (!failure_heard_) send_failure(socket_, error);
}

std::optional<Address> Channel::local_address() const {
  const Address address = Address::local_end_of(socket_.get());
  return address.family() == AF_UNIX ? std::nullopt : std::optional(address);
}

Error Channel::out_of_turn() {
  return Error("a control message came out of turn", "run the same release of rackgauge at both ends");
}

bool send_if_possible(const Fd& socket, const Message& message) {
  const std::string frame = to_frame(message);
  return ::send(socket.get(), frame.data(), frame.size(), MSG_NOSIGNAL) == std::ssize(frame);
}

bool send_failure(const Fd& socket, const Error& error) {
  return send_if_possible(socket, Failure{.cause = error.what(),
                                          .hint = error.hint(),
                                          .interrupted = error.kind() == ErrorKind::kInterrupted,
                                          .code = static_cast<uint8_t>(error.code())});
}

}  // namespace rackgauge::control
