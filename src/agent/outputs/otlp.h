#pragma once

#include "agent/outputs/exporter.h"

namespace rackgauge::agent {

// The output's name in the log and in the health series.
inline constexpr std::string_view kOtlpOutput = "otlp";

struct OtlpSettings {
  std::string url;                   // Empty turns the output off.
  std::vector<std::string> headers;  // "Name: value".
  // Files in PEM. Without the first, the system's CAs are trusted; without the last, the key is with the certificate.
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
};

struct OtlpOutput {
  ExportFunction send;  // Posts a batch as protobuf.
  std::string shown_url;
};

// A URL without a path gets /v1/metrics. Throws if it is no URL, if a file of TLS is unfit, or if libcurl is missing.
OtlpOutput export_to(const OtlpSettings& settings, const HostInfo& host);

}  // namespace rackgauge::agent
