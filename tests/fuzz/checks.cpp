#include "fuzz/checks.h"

#include <nlohmann/json.hpp>

#include "agent/outputs/prometheus.h"
#include "base/safe_text.h"
#include "sources/scan.h"

namespace rackgauge::fuzz {

void require_json(std::string_view text) { require(nlohmann::json::accept(text), "the output is JSON"); }

void require_prometheus_text(const sources::Sample& sample) {
  std::string text;
  agent::append_prometheus(sample, text);
  require(valid_utf8(text) == text, "Prometheus gets UTF-8");
  size_t series = 0;
  for (std::string_view rest = text; !rest.empty();) series += sources::take_line(rest).starts_with('#') ? 0 : 1;
  require(series == sample.values.size(), "each series has one line");
}

std::vector<std::string_view> parts_of(std::string_view input) {
  std::vector<std::string_view> parts;
  while (!input.empty()) parts.push_back(sources::take_until(input, '\f'));
  return parts;
}

}  // namespace rackgauge::fuzz
