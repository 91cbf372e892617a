#pragma once

#include "result/bench/result.h"

namespace rackgauge {

// A warning for each end whose GPU is far from its adapter, or has ACS on the way there. `link` has the transport's
// facts, and `hosts` is as host_names() gives it.
std::vector<Finding> gpu_findings(const LinkEntries& link, const std::vector<std::string>& hosts);

}  // namespace rackgauge
