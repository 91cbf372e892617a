#pragma once

#include <optional>
#include <utility>

#include "base/fd.h"
#include "base/time.h"
#include "bench/control/frame.h"

namespace rackgauge::control {

// One end of a control connection. Receiving throws if the other end reports a failure, goes away, or
// stays silent for the timeout.
class Channel {
 public:
  Channel(Fd socket, Nanos timeout);

  void set_timeout(Nanos timeout);

  void send(const Message& message);

  // The next message; none if `until` passes or `wake_fd` becomes readable first. Silence counts from
  // the last message heard, however often this is called.
  std::optional<Message> listen(Deadline until, int wake_fd = -1);

  // The next message, which must be a T. The other end has the whole timeout for it.
  template <typename T>
  T expect() {
    set_timeout(timeout_);
    return as<T>(*listen(Deadline::after(kNever)));
  }

  template <typename T>
  static T as(Message message) {
    if (!std::holds_alternative<T>(message)) throw out_of_turn();
    return std::get<T>(std::move(message));
  }

  static Error out_of_turn();

  // A worker sees only that its connection broke. If the other end has said why, or says so now, this
  // throws that first cause; else `fault`.
  [[noreturn]] void throw_first_cause(const Error& fault);

  // Tells the other end why the run is over, if it can still be told and does not already know.
  void report(const Error& error) const;

  // None unless the socket is an IP one.
  std::optional<Address> local_address() const;
  const Fd& socket() const { return socket_; }
  Fd release_socket() && { return std::move(socket_); }

 private:
  std::optional<Message> read_message();

  Fd socket_;
  FrameReader reader_;
  Nanos timeout_;
  Deadline silence_ends_;
  bool failure_heard_ = false;
};

// These two never wait and never throw: they send what the socket takes at once, and say if that was all.
bool send_if_possible(const Fd& socket, const Message& message);
bool send_failure(const Fd& socket, const Error& error);

}  // namespace rackgauge::control
