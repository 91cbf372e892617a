#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/time.h"
#include "bench/control/frame.h"

namespace rackgauge {

using LogLine = std::function<void(const std::string&)>;

// A connection that was dropped because it spoke another protocol.
struct Stranger {
  std::string address;
  std::string opening;  // Its first few bytes.
  Error error;
};

// A connection that has answered its challenge, truthfully or not.
struct PendingConnection {
  Fd socket;
  std::string address;
  std::string nonce;
  control::Message opening;
};

// Accepts connections and waits for their first message, all on one thread and without blocking, so
// that junk and silence cost a descriptor for a while and nothing else.
class Acceptor {
 public:
  Acceptor(std::vector<Fd> listeners, bool needs_token, Nanos timeout, LogLine log);

  // Returns when something has happened, with any visitors that are ready.
  std::vector<PendingConnection> wait(int wake_fd);
  // Challenges a connection, however it was made.
  void admit(Fd socket);
  // Those of the last wait().
  const std::vector<Stranger>& strangers() const { return strangers_; }

 private:
  struct Waiting {
    Fd socket;
    std::string address;
    std::string nonce;
    control::FrameReader reader;
    Deadline deadline;
    std::string opening;
  };

  void admit_from(const Fd& listener);
  void turn_away(const Fd& listener);
  // Returns whether the connection is to go on waiting.
  bool attend(Waiting& waiting, bool readable, std::vector<PendingConnection>& ready);

  std::vector<Fd> listeners_;
  bool needs_token_;
  Nanos timeout_;
  LogLine log_;
  Fd spare_;  // Given up when there is no other, to tell a caller so.
  std::vector<Stranger> strangers_;
  std::deque<Waiting> waiting_;  // Oldest first.
};

}  // namespace rackgauge
