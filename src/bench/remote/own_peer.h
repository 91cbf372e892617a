#pragma once

#include <sys/types.h>

#include <string>

#include "base/machine.h"
#include "bench/plan.h"

namespace rackgauge {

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
