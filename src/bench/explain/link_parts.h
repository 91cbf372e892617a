// Splits the link's share of the tail by the kernel's timestamps. docs/reference/explaining.md gives the rules for
// users.
//
// Each timestamped operation's round trip is laid out on its worker's timeline, and the ends' gaps are taken out of it,
// since those are the ends' shares. The slowest 1% are then compared, part by part, with the median of all.
#pragma once

#include "bench/explain/stall_timeline.h"

namespace rackgauge {

// The operations that both ends have stamps for. Each list is in the order of the operations' numbers.
std::vector<Transit> join_stamps(std::span<const OpStamps> of_initiator, std::span<const OpStamps> of_responder);

class LinkPartsFinder {
 public:
  void add_worker(const WorkerMeasurement& worker, const StallTimeline& timeline);
  // Sets the tail's `link_parts`, or the reason why it has none. `service` is of all the workers' operations.
  void conclude(const Distribution& service, Tail& tail) const;

 private:
  struct Trip {
    std::array<double, 3> parts;  // As in LinkParts.
    Nanos length;                 // With the gaps.
  };

  std::vector<Trip> trips_;
  std::vector<std::pair<double, double>> sampled_;  // Service times without the gaps, and their weights.
};

}  // namespace rackgauge
