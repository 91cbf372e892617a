#pragma once

#include "mesh/job/member.h"

namespace rackgauge::mesh {

// Hears of each batch, on the thread that leads.
struct BatchObserver {
  std::function<void(const Survey&, const Batch&)> begins;
  std::function<void(const Survey&)> ended;  // Also when it was cut short.
};

// What rank 0 does besides being a member: it orders each batch, gathers the results, and keeps the deadlines.
class Leader {
 public:
  Leader(Communicator& communicator, Member& self, const MeshPlan& plan);

  // A failure or interruption does not throw: it is in the result, beside all that was measured.
  Survey run(const BatchObserver& observer);
  // Lets the others leave.
  void dismiss();

 private:
  using Take = std::function<void(Rank, Payload&)>;

  void assemble();
  void resume(const SavedScan& scan);
  void number_ranks(std::vector<Rank> ranks, size_t count);
  PathOrder order_for(const Path& path, const Batch& batch, Purpose purpose) const;
  std::vector<Node> gather_nodes();
  void measure(const Batch& batch, ResultLog& results);
  void gather_last_reports(ResultLog& results);
  void roll_call(Nanos timeout);
  void await(const Take& take);
  void receive_all(const Take& take);
  void ping_all();
  void give_up(const Error& error);
  void send(size_t rank, Payload payload) {
    communicator_.send(processes_[rank], Tag::kMember, encode(std::move(payload)));
  }
  void send(size_t rank, Signal signal) { send(rank, {.signal = signal}); }

  Communicator& communicator_;
  Member& self_;
  const MeshPlan& plan_;
  Survey survey_;
  // A process's number in MPI is its rank, unless the job resumes a scan in which its host had another.
  std::vector<Rank> ranks_;        // By process.
  std::vector<size_t> processes_;  // By rank.
  std::set<Rank> awaited_;
  std::vector<unsigned> unanswered_;  // Pings, by rank. They are counted so that rank 0's own pauses blame nobody.
  Deadline next_ping_ = Deadline::after(kPingPeriod);
  std::vector<std::vector<uint16_t>> ports_;  // By rank and rail.
  std::vector<Rank> lost_;
};

}  // namespace rackgauge::mesh
