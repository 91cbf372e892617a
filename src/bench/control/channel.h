// Control messages on a socket.
#pragma once

#include "bench/control/messages.h"

namespace rackgauge::control {

inline constexpr std::string_view kMagic = "RKGG";
// What a client says first if the server may be perftest's: a version that needs no negotiation, padded to 16 bytes.
// Our server passes over it.
inline constexpr std::string_view kPerftestGreeting{"6.06\0rackgauge\0\0", 16};

std::string to_frame(const Message& message);

// Puts messages together from a non-blocking socket, in pieces that may end anywhere. It never reads
// past a frame, so the socket can go on as a data connection.
class FrameReader {
 public:
  explicit FrameReader(size_t longest) : longest_(longest) {}

  // None if the rest has not arrived yet. Throws on another protocol, an oversized frame, or the end of the stream.
  std::optional<Message> read(const Fd& socket);
  bool saw_other_protocol() const { return saw_other_protocol_; }

 private:
  bool fill_to(const Fd& socket, size_t length);

  size_t longest_;
  std::string pending_;
  bool saw_other_protocol_ = false;
};

// One end of a control connection. Receiving throws if the other end reports a failure, goes away, or
// stays silent for the timeout.
class Channel {
 public:
  Channel(Fd socket, Nanos timeout);

  Nanos timeout() const { return timeout_; }
  void set_timeout(Nanos timeout);

  void send(const Message& message);

  // The next message; none if `until` passes or `wake_fd` becomes readable first. Silence counts from
  // the last message heard, however often this is called.
  std::optional<Message> listen(Deadline until, int wake_fd = -1);

  // The next message. The other end has the whole timeout for it.
  Message next() {
    set_timeout(timeout_);
    return *listen(Deadline::after(kNever));
  }

  // The next message, which must be a T.
  template <typename T>
  T expect() {
    return as<T>(next());
  }

  template <typename T>
  static T as(Message message) {
    if (!std::holds_alternative<T>(message)) throw out_of_turn();
    return std::get<T>(std::move(message));
  }

  static Error out_of_turn();

  // Sends a Blob, and returns the text of the other end's.
  std::string exchange(std::string_view blob) {
    send(Blob{std::string(blob)});
    return expect<Blob>().text;
  }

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
