#pragma once

#include "agent/outputs/exporter.h"

namespace rackgauge::agent {

struct OtlpSettings {
  std::string url;  // Empty turns the output off.
  std::vector<std::string> headers;
};

// Posts each batch as protobuf. A URL without a path gets /v1/metrics. Throws if it is no URL, or libcurl is missing.
ExportFunction export_to(const OtlpSettings& settings, const HostInfo& host);

}  // namespace rackgauge::agent
