#pragma once

#include <sys/types.h>

#include "base/machine.h"
#include "bench/limits.h"
#include "bench/plan.h"

namespace rackgauge {

// A connection that was dropped because it spoke another protocol.
struct ProtocolError {
  std::string address;
  std::string first_bytes;
  Error error;
};

// What the owner of a server hears from it, and decides for it. This base class serves every client for ever, in
// silence. The drop-in commands derive from it to serve a single test.
class ServerHooks {
 public:
  virtual ~ServerHooks() = default;

  // From any thread.
  virtual void log(const std::string& /*line*/) {}

  // These are called on the thread of serve().

  // The server holds all that it needs to take a client.
  virtual void ready() {}
  // Whether an authenticated client may begin a run, beside `running` others.
  virtual bool take_client(size_t running) { return running < limits::kMaxClients; }
  // What this throws ends the server.
  virtual void dropped(const ProtocolError& /*connection*/) {}
  // Asked whenever the server wakes, which wake_fd() can cause. True, or an exception, ends the server.
  virtual bool is_done() { return false; }
  virtual int wake_fd() const { return -1; }

  // These are called on a session's own thread. What they throw, but for the last, fails that run.

  // The workload is within the limits. `spec` is how this end will connect, and may be changed.
  virtual void admit(const Workload& /*workload*/, const std::string& /*test*/, LinkSpec& /*spec*/) {}
  virtual void connected(const LinkFacts& /*link*/) {}
  // May hold the run back, if it calls `keep_alive` at least once every `period`.
  virtual void before_first_step(Nanos /*period*/, const std::function<void()>& /*keep_alive*/) {}
  // A few times a second.
  virtual void during_step() {}
  virtual void note_received(const std::string& /*text*/) {}
  // Its connections have been closed.
  virtual void run_ended(const std::optional<Error>& /*failure*/) {}
};

struct ServerOptions {
  std::string token;                // Empty lets anyone in.
  CpuList cpus;                     // Empty leaves the choice to the server.
  Nanos timeout = kDefaultTimeout;  // For a client that is not in a step; during one, the client's own applies.
  NumaChoice numa;
  CpuList preferred_cpus;  // See CpuLedger.
};

// Serves clients, in turn or together, until the hooks end it or it is interrupted; then it throws that.
// `connection`, if it is valid, is one that has been made already.
void serve(const Machine& machine, ServerOptions options, std::vector<Fd> listeners, ServerHooks& hooks,
           Fd connection = {});

// Without hooks.
void serve(const Machine& machine, ServerOptions options, std::vector<Fd> listeners);

// A server in a child process, for a run without a HOST. It listens on loopback, admits only its
// parent, and ends with it, even if that is killed.
class OwnPeer {
 public:
  // Forks, so no other thread may be running.
  OwnPeer(const Machine& machine, const PeerPlan& plan);
  OwnPeer(const OwnPeer&) = delete;
  OwnPeer& operator=(const OwnPeer&) = delete;
  ~OwnPeer();

  pid_t pid() const { return pid_; }
  // How to reach it.
  const PeerPlan& plan() const { return plan_; }

 private:
  PeerPlan plan_;
  pid_t pid_ = -1;
};

}  // namespace rackgauge
