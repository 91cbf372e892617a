#pragma once

#include "agent/outputs/exporter.h"

namespace rackgauge::agent {

struct HttpReply {
  long status = 0;
  std::string content_type;
  std::string body;
  int64_t retry_after_s = 0;  // Negative for a date in the past.
};

// A peer's text, fit for the log: on one line, cut short, and without the `secrets`, which a collector may quote.
std::string log_excerpt(std::string_view text, std::span<const std::string> secrets);

// What became of a request of that many points, by OTLP/HTTP's rules.
ExportResult read_otlp_reply(const HttpReply& reply, uint64_t points, std::span<const std::string> secrets);

}  // namespace rackgauge::agent
