#pragma once

#include "sources/source.h"

namespace rackgauge::sources {

// Asking a sleeping device would wake it, or fail. Its folder in /sys comes in pieces, and ends in a slash.
template <typename... Pieces>
bool is_suspended(ScrapeContext& in, const Pieces&... device) {
  return in.text_if_any(device..., "power/runtime_status") == "suspended";
}

}  // namespace rackgauge::sources
