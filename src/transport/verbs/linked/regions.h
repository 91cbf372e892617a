// Registers an arena's memory with an adapter.
#pragma once

#include "transport/rdma/arena.h"
#include "transport/verbs/linked/port.h"

namespace rackgauge::verbs {

using Regions = std::vector<Owned<ibv_mr>>;

// One for each of the arena's regions. GPU memory is registered in the first way that works, of those that the options
// allow, and the arena is told which. Throws, with what each way lacks, if none works.
Regions register_arena(rdma::Arena& arena, const Port& port, ibv_pd* domain, unsigned access, const LinkSpec& spec);

}  // namespace rackgauge::verbs
