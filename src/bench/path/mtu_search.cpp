#include "bench/path/mtu_search.h"

#include <set>

#include "base/error.h"

namespace rackgauge {
namespace {

// The greeting, which has passed, is longer.
constexpr uint64_t kSmallPacket = 256;
// A probe that passes costs a round trip, and one that does not a timeout. So sizes are tried upwards in many steps,
// and not by halving.
constexpr uint64_t kStepsOfLadder = 16;
// Ethernet's usual MTU, without and with the room for a VLAN tag.
constexpr std::array<uint64_t, 2> kUsualEdges = {1500, 1504};
constexpr unsigned kMostLadders = 16;

// Ascending sizes above `low`, of which the last is `high`.
std::set<uint64_t> ladder_between(uint64_t low, uint64_t high, std::optional<uint64_t> likely) {
  std::set<uint64_t> sizes;
  for (uint64_t step = 1; step <= kStepsOfLadder; ++step) sizes.insert(low + (high - low) * step / kStepsOfLadder);
  for (const uint64_t edge : {kUsualEdges[0], kUsualEdges[1], likely.value_or(0)}) sizes.insert({edge, edge + 1});
  std::erase_if(sizes, [&](uint64_t size) { return size <= low || size > high; });
  return sizes;
}

}  // namespace

PacketSizes search_packet_sizes(const PacketPath& path, std::optional<uint64_t> likely) {
  uint64_t passed = kSmallPacket;
  std::optional<uint64_t> failed;
  const auto attempt = [&](uint64_t size, bool is_decisive) {
    const bool arrived = path.passes(size, is_decisive);
    if (arrived) passed = size;
    // A size that failed and then passes was lost by chance.
    if (!arrived || failed <= passed) failed = arrived ? std::nullopt : std::optional(size);
    return arrived;
  };
  for (unsigned round = 0; round < kMostLadders; ++round) {
    // This falls when an ICMP error comes, and on loopback it rises with the receiver's window.
    const uint64_t largest = path.largest();
    if (largest <= passed) return {.passed_bytes = largest};
    if (!failed || *failed > largest) {
      attempt(largest, false);
    } else if (*failed > passed + 1) {
      for (const uint64_t size : ladder_between(passed, *failed, likely)) {
        if (!attempt(size, false)) break;
      }
    } else if (!attempt(passed + 1, true) && !attempt(largest, true) && path.passes(passed, true)) {
      return {.passed_bytes = passed, .dropped_bytes = largest};
    }
  }
  throw Error("packets of the same size sometimes pass and are sometimes dropped, so the path's MTU cannot be found",
              "look for heavy loss, or a port that flaps");
}

}  // namespace rackgauge
