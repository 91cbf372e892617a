// From the result of one step on a path to the cell that rank 0 keeps.
#pragma once

#include "mesh/job/messages.h"

namespace rackgauge::mesh {

// The payload of a full RDMA packet between the two ports of an order. `path_mtu` is --mtu.
uint64_t rdma_packet_payload(const Order& order, std::optional<uint64_t> path_mtu);

// The latency is the probe's if there is one, and otherwise the load's own. The caller sets the path and the step.
Cell cell_of(const StepResult& load, const StepResult* probe, bool rdma, uint64_t payload);

}  // namespace rackgauge::mesh
