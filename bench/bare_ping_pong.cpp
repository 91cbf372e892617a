// The floor for any shared-memory round trip: two threads bounce a counter through one cache line in
// each direction, and do nothing else. Prints the median round trip in nanoseconds.
// Usage: bare-ping-pong CPU CPU
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "base/arch.h"
#include "base/time.h"
#include "base/topology.h"

namespace rackgauge {
namespace {

// Only whole batches are timed, so that reading the clock costs the floor next to nothing.
constexpr uint64_t kTripsPerBatch = 100;
constexpr size_t kBatches = 4000;

struct alignas(4096) Line {
  std::atomic<uint64_t> number = 0;

  void await(uint64_t wanted) const {
    while (number.load(std::memory_order_acquire) != wanted) cpu_relax();
  }
};

double median_round_trip(unsigned near_cpu, unsigned far_cpu) {
  const Topology topology;
  Line request;
  Line reply;
  topology.pin_this_thread(far_cpu);
  const std::jthread far_end([&] {
    for (uint64_t trip = 1; trip <= kTripsPerBatch * kBatches; ++trip) {
      request.await(trip);
      reply.number.store(trip, std::memory_order_release);
    }
  });
  topology.pin_this_thread(near_cpu);

  std::vector<Nanos> batches(kBatches);
  uint64_t trip = 0;
  for (Nanos& batch : batches) {
    const Nanos start = monotonic_ns();
    for (const uint64_t last = trip + kTripsPerBatch; trip < last;) {
      request.number.store(++trip, std::memory_order_release);
      reply.await(trip);
    }
    batch = monotonic_ns() - start;
  }
  std::ranges::sort(batches);
  return static_cast<double>(batches[kBatches / 2]) / kTripsPerBatch;
}

}  // namespace
}  // namespace rackgauge

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: bare-ping-pong CPU CPU");
  fmt::print("{}\n", rackgauge::median_round_trip(std::stoul(argv[1]), std::stoul(argv[2])));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
