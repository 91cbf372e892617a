#pragma once

#include <functional>
#include <set>

#include "mesh/job/member.h"

namespace rackgauge::mesh {

// Hears of each batch, on the thread that leads.
struct BatchObserver {
  std::function<void(const Survey&, const Batch&)> begins;
  std::function<void(const Survey&)> ended;  // Also when it was cut short.
};

// What rank 0 does besides: it orders each batch, gathers the cells, and keeps the deadlines.
class Leader {
 public:
  Leader(Post& post, Member& self, const MeshPlan& plan)
      : post_(post), self_(self), plan_(plan), unanswered_(post.size()), ports_(post.size()) {}

  // A failure or interruption does not throw: it is in the result, beside all that was measured.
  Survey run(const BatchObserver& observer);
  // Lets the others leave.
  void dismiss();

 private:
  using Take = std::function<void(Rank, Message&)>;

  void assemble();
  std::vector<Node> gather_nodes();
  void measure(const Batch& batch, Cells& cells);
  void gather_last_reports(Cells& cells);
  void roll_call(Nanos patience);
  void await(const Take& take);
  void read_letters(const Take& take);
  void ping_all();
  void give_up(const Error& error);
  void tell(size_t rank, Message message) { post_.send(rank, Box::kMember, encode(std::move(message))); }

  Post& post_;
  Member& self_;
  const MeshPlan& plan_;
  Survey survey_;
  std::set<Rank> awaited_;
  std::vector<unsigned> unanswered_;  // Pings, by rank. Counted, not timed, so that a pause of ours blames nobody.
  Deadline next_ping_ = Deadline::after(kPingPeriod);
  std::vector<std::vector<uint16_t>> ports_;  // By rank and rail.
  std::vector<Rank> lost_;
};

}  // namespace rackgauge::mesh
