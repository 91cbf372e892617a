// The job of `timeline`: saved files, merged into one Perfetto trace.
#pragma once

#include "capture/capture_file.h"
#include "result/timeline.h"

namespace rackgauge::timeline {

struct Plan {
  std::vector<std::string> files;
  std::optional<size_t> captured_with;  // The file on whose boot the captures were taken, if the user said.
  capture::NamedOutput output;
};

void merge(const Plan& plan, TimelineResult& result, Observer& observer);

}  // namespace rackgauge::timeline
