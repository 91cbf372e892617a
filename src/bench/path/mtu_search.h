// Finds the largest packet that one direction of a path carries.
#pragma once

#include <functional>

#include "base/time.h"
#include "result/path_mtu.h"

namespace rackgauge {

// One direction, as the search sees it. Sizes are those of whole packets. Both calls throw if small packets stop
// passing, so that a dead peer is never taken for a black hole.
struct PacketPath {
  // The largest packet that the sender would now send.
  std::function<uint64_t()> largest;
  // `is_decisive` asks it to wait through TCP's resends.
  std::function<bool(uint64_t bytes, bool is_decisive)> passes;
};

// `likely` is a size at which the path may end, such as that of the other direction.
PacketSizes search_packet_sizes(const PacketPath& path, std::optional<uint64_t> likely = {});

}  // namespace rackgauge
