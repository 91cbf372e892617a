// What a client and the server that it starts say to each other through ssh. docs/reference/protocol.md lists the
// lines.
#pragma once

#include "bench/plan.h"

namespace rackgauge::ssh {

// A line for the server's standard output. Its mark tells it from what a login prints there.
std::string marked_line(std::string_view key, std::string_view value = {});

inline constexpr std::string_view kListening = "listening";  // The protocol's version, and the port.
inline constexpr std::string_view kAsking = "asking";        // The client is to answer with any line.

// `text` as one word for any of sh, csh and fish.
std::string shell_word(std::string_view text);

// The command for the login shell there, which may be any of sh, csh and fish. It runs the rackgauge on that host's
// PATH, or else `fallback_program`, with these arguments.
std::string remote_command(std::string_view fallback_program, std::span<const std::string> arguments);

// What has come back from ssh. Text may be added in pieces that end anywhere, and only a bounded amount is kept.
class Transcript {
 public:
  void add_output(std::string_view piece);
  void add_errors(std::string_view piece);

  // Whether the server has asked for a sign of life since the last call.
  bool take_question() { return std::exchange(is_asked_, false); }
  // Whether the login is over, and has found a program.
  bool found_program() const { return !program_.empty(); }
  // Once the server listens.
  std::optional<uint16_t> port() const { return port_; }
  // The address at which sshd was reached, from SSH_CONNECTION; empty if it is not known.
  const std::string& ssh_address() const { return ssh_address_; }

  struct Attempt {
    std::string ssh;  // The program that we ran.
    std::string destination;
    std::string fallback_program;
  };

  // The error, if what has been said shows that the program there is of another release.
  std::optional<Error> other_release(const Attempt& attempt) const;
  // Why there is no server, now that ssh has ended with that status. Above 128, a signal ended it.
  Error explain_exit(const Attempt& attempt, int status) const;
  Error explain_silence(const Attempt& attempt, Nanos waited) const;

 private:
  void read_line(std::string_view line);
  // ": " and the last lines of standard error, without a hint of ours; empty if there are none.
  std::string last_words() const;
  Error wrong_release(const Attempt& attempt, std::string_view what) const;

  std::string unfinished_line_;
  std::string errors_;  // Their end.
  std::string program_;
  std::string release_;
  std::string ssh_address_;
  std::optional<uint64_t> protocol_;
  std::optional<uint16_t> port_;
  bool is_asked_ = false;
};

}  // namespace rackgauge::ssh
