// The jobs of `rgp info` and `rgp check`.
#pragma once

#include "base/observer.h"
#include "result/rgp.h"

namespace rackgauge::capture {

struct InfoPlan {
  std::vector<std::string> files;
  bool is_one_file = false;  // It was named itself, and not found in a folder.
  uint64_t shader_hz = 0;    // For traces that have no real-time tokens; 0 if it was not given.
  size_t longest = 10;
  size_t listed_dispatches = 0;  // Of each capture, at most.
};

void summarise(const InfoPlan& plan, RgpInfoResult& result, Observer& observer);

// What `rgp info --json` would save for a file with these bytes. The result does not point into them. The first lists
// only as many dispatches as a page needs.
RgpInfoResult summarise_bytes(std::string_view bytes, const std::string& name);
RgpInfoResult summarise_bytes_in_full(std::string_view bytes, const std::string& name);

void check(const std::vector<std::string>& files, RgpCheckResult& result, Observer& observer);

}  // namespace rackgauge::capture
