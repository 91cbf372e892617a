#pragma once

#include <deque>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/time.h"
#include "bench/control/frame.h"
#include "bench/server/hooks.h"

namespace rackgauge {

// A connection that has sent its first message. Its proof has yet to be checked.
struct PendingConnection {
  Fd socket;
  std::string address;
  std::string nonce;
  control::Message first_message;
};

// Accepts connections and waits for their first message, all on one thread and without blocking, so that one which
// is silent or speaks another protocol costs a descriptor for a while and nothing else.
class Acceptor {
 public:
  Acceptor(std::vector<Fd> listeners, bool needs_token, Nanos timeout, ServerHooks& hooks);

  // Returns when something has happened, with the connections whose first message has come.
  std::vector<PendingConnection> wait();
  // Sends the Challenge on a connection, however it was made, and then waits for it like any other.
  void challenge(Fd socket);

 private:
  struct Challenged {
    Fd socket;
    std::string address;
    std::string nonce;
    control::FrameReader reader;
    Deadline deadline;
    std::string first_bytes;
  };

  void accept_some(const Fd& listener);
  void refuse_one(const Fd& listener);
  // Returns whether the connection is to go on waiting.
  bool read_from(Challenged& connection, bool readable, std::vector<PendingConnection>& ready);

  std::vector<Fd> listeners_;
  bool needs_token_;
  Nanos timeout_;
  ServerHooks& hooks_;
  Fd spare_;  // Closed when descriptors run out, so that one connection can be accepted and told so.
  std::deque<Challenged> waiting_;  // Oldest first.
};

}  // namespace rackgauge
