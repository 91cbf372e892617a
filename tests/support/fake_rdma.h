// A transport on the real rdma/ layer, whose adapters are software in this process.
#pragma once

#include "transport/transport.h"

namespace rackgauge {

struct FakeFabric {
  enum class Order {
    kAcrossQps,  // As verbs' RC: each QP keeps its order, but QPs overtake each other.
    kAny,        // As URMA: reads, plain writes and atomics also complete out of order on one QP.
    kBalanced,   // As a bond that balances its paths: sends too.
  };

  Order order = Order::kAcrossQps;
  uint64_t seed = 1;
  std::optional<uint64_t> corrupted_request;  // Counted over both ends. The first byte that it delivers is changed.
  std::optional<uint64_t> dropped_request;    // Likewise. It completes, and delivers nothing.
  uint64_t requests = 0;                      // Carried out so far.
  uint64_t overtakes = 0;                     // Completions that came before one that was posted earlier.
};

// Connections that are made from now on use this fabric, which must outlive them. One thread drives both ends.
const Transport& fake_rdma_transport(FakeFabric& fabric);

}  // namespace rackgauge
