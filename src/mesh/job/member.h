#pragma once

#include <atomic>
#include <future>
#include <semaphore>

#include "base/machine.h"
#include "mesh/job/messages.h"
#include "mesh/job/post.h"
#include "mesh/plan.h"

namespace rackgauge::mesh {

inline constexpr Nanos kPingPeriod = kSecond;

// What every rank does: it serves the others, and measures the paths that the leader orders. Both happen on threads
// of their own, so that it can always answer. Those last until the process ends, and so must this.
class Member {
 public:
  Member(Post& post, const Machine& machine, const MeshPlan& plan);

  // Deals with what has happened, and then sleeps for `rest` at most.
  void attend(Nanos rest);
  // Attends until the leader ends the job. Throws if that has gone silent, or soon after a signal.
  void follow();

 private:
  void say_hello();
  void take(Message message);
  void listen(const Listen& request);
  void start(Order order);
  void tell(Message message) { post_.send(0, Box::kLeader, encode(std::move(message))); }

  Post& post_;
  const Machine& machine_;
  const MeshPlan& plan_;
  std::string secret_;
  Deadline leader_is_lost_;
  bool ended_ = false;

  std::future<Report> report_;
  std::atomic<Nanos> last_progress_ = 0;
  std::atomic<bool> ready_ = false;
  bool awaits_go_ = false;
  std::counting_semaphore<> go_{0};
};

}  // namespace rackgauge::mesh
