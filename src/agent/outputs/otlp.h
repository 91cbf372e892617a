#pragma once

#include "agent/outputs/exporter.h"
#include "base/host_info.h"

namespace rackgauge::agent {

// Posts each batch as protobuf. A URL without a path gets /v1/metrics. Throws if it is no URL, or libcurl is missing.
ExportFunction export_to(std::string url, std::span<const std::string> headers, const HostInfo& host);

}  // namespace rackgauge::agent
