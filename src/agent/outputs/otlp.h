#pragma once

#include "agent/outputs/outlet.h"
#include "base/host_info.h"

namespace rackgauge::agent {

// Posts each round as protobuf. A URL without a path gets /v1/metrics. Throws if it is no URL, or libcurl is missing.
Deliver export_to(std::string url, std::span<const std::string> headers, const HostInfo& host);

}  // namespace rackgauge::agent
