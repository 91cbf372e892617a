#include "bench/control/channel.h"

#include <arpa/inet.h>

#include <cerrno>

#include "base/socket.h"
#include "base/wait.h"
#include "bench/limits.h"

namespace rackgauge::control {
namespace {

constexpr size_t kHeaderBytes = kMagic.size() + sizeof(uint32_t);

constexpr Nanos kWaitForExplanation = 50 * kMillisecond;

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
  return Error("a control message arrived out of sequence", "run the same release of rackgauge at both ends");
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
