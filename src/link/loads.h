// The loads that `link` offers, each sized to what is known of the link so far.
#pragma once

#include "bench/plan.h"

namespace rackgauge::link {

// What a load must fit.
struct LinkTraits {
  uint64_t largest_message = UINT64_MAX;
  std::optional<uint64_t> packet_payload;  // None if there are no packets, or their size is not known.
  bool is_stream = false;                  // A message of whole packets then leaves none half empty.
  Nanos round_trip = 0;
};

struct Load {
  bool operator==(const Load&) const = default;
  uint64_t bytes_in_flight() const { return size * depth * threads; }

  uint64_t size = 0;
  uint32_t depth = 1;
  unsigned threads = 1;
  std::optional<double> ops_per_s;  // None is unpaced.
};

// Enough to show a link's rate within a factor of a few, and little enough to drain quickly from the slowest.
Load first_load(const LinkTraits& link);

// Keeps a link of that rate busy for `queue_time` after the workers last ran, beyond what the round trip holds.
Load filling_load(const LinkTraits& link, double bytes_per_s, unsigned threads, Nanos queue_time);

// Less in flight than a load that overfilled a queue. None if there is no smaller one.
std::optional<Load> shallower_load(const LinkTraits& link, double bytes_per_s, const Load& overfilling);

// Single packets, evenly paced at 60% of the capacity at most, and so few at once that they overfill no queue. Small
// ones let a slow link carry enough to show a rare loss.
enum class PacketSize { kFull, kSmall };
Load gentle_load(const LinkTraits& link, double capacity_bytes_per_s, PacketSize packets);

}  // namespace rackgauge::link
