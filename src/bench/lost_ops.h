// What lost operations do to a step's result.
#pragma once

#include "load/measurement.h"
#include "result/bench/step.h"

namespace rackgauge {

// Of the workers at that end, or of all. None on a reliable link.
std::optional<DatagramCounts> datagram_counts(std::span<const WorkerMeasurement> workers,
                                              std::optional<RunEnd> end = std::nullopt);

// Of the load that one end offered, in operations. None on a reliable link.
std::optional<PacketLoss> datagram_loss(std::span<const WorkerMeasurement> workers, RunEnd end);

// The response time that lost operations are given, so that they rank above every one of `completed`.
uint64_t time_of_lost_ops(const Distribution& completed);
// `completed`, and `lost` more samples of that time. The mean stays that of the completed operations.
Distribution with_lost_ops(Distribution completed, uint64_t lost, uint64_t time);

}  // namespace rackgauge
