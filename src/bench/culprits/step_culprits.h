// The culprits of both ends of a step in one list, and for each pair of workers, when each had a CPU.
#pragma once

#include "bench/culprits/end_culprits.h"

namespace rackgauge {

class StepCulprits {
 public:
  StepCulprits() = default;
  // The step's workers are the client's that offered load, which are `clients_offering`, and then the server's. Times
  // count from the start of the window. `one_kernel` says that the ends' pids can be compared.
  StepCulprits(const BothEnds<EndCulprits>& ends, size_t clients_offering, size_t workers, bool one_kernel);

  // Pools a turn that began `offset` later.
  void add_turn(const StepCulprits& later, Nanos offset);
  // Without records, a wait on a CPU that our own workers share is put down to them. This takes that back, for an end
  // whose counters show that other programs ran there too.
  void doubt_own_workers(RunEnd end);

  // None has a share.
  const std::vector<Culprit>& all() const { return all_; }
  // In order of time, and apart.
  std::span<const TakenSpan> spans_of(size_t worker, RunEnd end) const;
  // The one of those kinds that kept that end's workers waiting longest, if it had a fair part of `lost`.
  std::optional<Culprit> main_culprit(RunEnd end, std::initializer_list<CulpritKind> kinds, Nanos lost) const;

  const BothEnds<std::string>& reasons() const { return reasons_; }
  uint64_t lost_records() const { return lost_records_; }

 private:
  void add_worker(size_t worker, RunEnd end, const WorkerCulprits& found, std::optional<int> other_ends_pid);
  std::optional<size_t> merge(const Culprit& culprit);

  std::vector<Culprit> all_;
  std::vector<BothEnds<std::vector<TakenSpan>>> spans_;
  BothEnds<std::string> reasons_;
  uint64_t lost_records_ = 0;
};

}  // namespace rackgauge
