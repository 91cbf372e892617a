#pragma once

#include <thread>

#include "base/child_process.h"
#include "base/machine.h"
#include "base/observer.h"
#include "base/wait.h"
#include "bench/ssh/dialogue.h"
#include "result/bench/result.h"

namespace rackgauge {

// A server on another host, started by `ssh HOST COMMAND`. It admits only this client, serves any number of runs, and
// ends with this object, also if we are killed or cut off.
class SshServer {
 public:
  // `peer` has an ssh destination. Throws, with the cause and a remedy, unless the server listens and can be reached.
  // While ssh may be prompting a user, what it prints goes to the observer's log.
  SshServer(const PeerPlan& peer, Nanos timeout, Observer& observer);
  SshServer(const SshServer&) = delete;
  SshServer& operator=(const SshServer&) = delete;
  ~SshServer();

  // How to reach it.
  const PeerPlan& plan() const { return plan_; }

 private:
  void await_server(Nanos timeout, Observer& observer);
  // Takes in what ssh prints, for up to that long, and answers the server. Returns what came on standard error.
  std::string converse(Deadline until);
  void check_reach(Nanos timeout);

  PeerPlan plan_;
  ssh::Transcript::Attempt attempt_;
  ssh::Transcript transcript_;
  std::optional<ChildProcess> process_;
  Event stop_;
  std::thread answerer_;  // While it runs, it alone touches the process and the transcript.
};

// run_bench() against an SshServer. A failure to start that is in the result, as one to connect.
void run_bench_over_ssh(const Machine& machine, const Plan& plan, BenchResult& result, Observer& observer);

}  // namespace rackgauge
