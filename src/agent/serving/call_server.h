#pragma once

#include <list>

#include "agent/serving/loop.h"
#include "agent/traces/process_table.h"
#include "base/fd.h"

namespace rackgauge::agent {

// The JSON on the control socket. A client and an agent of different releases must understand each other.
struct ControlRequest {
  std::string fn;  // "processes", "trace", "withdraw" or "history". Each uses only some of the other members.
  std::vector<int64_t> pids;
  std::optional<int64_t> job;
  std::optional<int64_t> limit;
  std::optional<std::string> config;
  std::vector<std::string> trace_ids;
  Nanos from_unix_ns = 0;
  Nanos to_unix_ns = kNever;
  std::vector<std::string> sources;
  RACKGAUGE_FIELDS(fn, pids, job, limit, if_set(config), trace_ids, from_unix_ns, to_unix_ns, sources)
};

// The reply to "history" is followed by a line for each batch of samples, and then an empty line.
struct ControlReply {
  std::string error;
  std::optional<std::vector<Process>> processes;
  std::optional<std::vector<Process>> matched;  // These two answer "trace".
  std::optional<std::vector<Process>> started;
  RACKGAUGE_FIELDS(if_set(error), if_set(processes), if_set(matched), if_set(started))
};

struct Reply {
  std::string message;  // If it is empty, the connection is just closed.
  // What follows the message, piece by piece as the client takes it, until this gives nothing.
  std::function<std::optional<std::string>()> more;
};

// A signed 32-bit length in the host's byte order, and that many bytes.
std::string framed(std::string_view message);

// Takes one framed request on each connection, as dynolog does. The listeners must outlive it.
class CallServer {
 public:
  // The caller's user is known only on a Unix socket. If it throws, the connection is closed.
  using Handler = std::function<Reply(std::string_view request, std::optional<uid_t> caller)>;

  CallServer(const Loop& loop, std::span<const Fd> listeners, Handler handler);
  ~CallServer();

 private:
  class Connection;

  void accept_one(const Fd& listener);

  const Loop& loop_;
  Handler handler_;
  std::list<Watch> watches_;
  Watch resume_;
  std::list<Connection> connections_;
};

}  // namespace rackgauge::agent
