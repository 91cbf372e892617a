// The options that say which memory a connection's buffers are in.
#pragma once

#include "memory/location.h"
#include "transport/rdma/queue_layout.h"

namespace rackgauge::rdma {

std::span<const TransportOption> memory_options();

memory::Location own_memory(const TransportOptions& options);
memory::Location peer_memory(const TransportOptions& options);

// Throws a usage error for what cannot work if either end's buffers are on a GPU. Touches no hardware.
void check_memory_options(const TransportOptions& options, const QueueLayout& layout);

}  // namespace rackgauge::rdma
