#pragma once

#include <future>
#include <semaphore>

#include "mesh/job/messages.h"
#include "mesh/plan.h"

namespace rackgauge::mesh {

inline constexpr Nanos kPingPeriod = kSecond;

// What every rank does: it serves the others, and measures the paths that the leader orders. Both happen on threads
// of their own, so that it can always answer. Those last until the process ends, and so must this.
class Member {
 public:
  Member(Communicator& communicator, const Machine& machine, const MeshPlan& plan, std::optional<NodeCheck> check = {});

  // Answers the messages that have come, sends a finished report, and then sleeps for `rest` at most.
  void progress(Nanos rest);
  // Calls progress() until the leader ends the job. Throws if the leader has gone silent, or soon after a signal.
  void follow();

 private:
  Node inventory() const { return read_node(machine_, *plan_.load.workload.transport); }
  void take(Payload payload);
  void listen(const Listen& request);
  void start(PathOrder order);
  void send(Payload payload) { communicator_.send(0, Tag::kLeader, encode(std::move(payload))); }

  Communicator& communicator_;
  const Machine& machine_;
  const MeshPlan& plan_;
  std::string secret_;
  CpuList own_cpus_;  // Its share of a host that has several ranks.
  Deadline leader_deadline_;
  bool ended_ = false;

  std::future<PathReport> report_;
  std::atomic<Nanos> last_progress_ = 0;
  std::atomic<bool> ready_ = false;
  bool awaits_go_ = false;
  std::counting_semaphore<> go_{0};
};

}  // namespace rackgauge::mesh
