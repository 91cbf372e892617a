#include "fuzz/checks.h"

#include <nlohmann/json.hpp>

#include "sources/scan.h"

namespace rackgauge::fuzz {

void require_json(std::string_view text) { require(nlohmann::json::accept(text), "the output is JSON"); }

std::vector<std::string_view> parts_of(std::string_view input) {
  std::vector<std::string_view> parts;
  while (!input.empty()) parts.push_back(sources::take_until(input, '\f'));
  return parts;
}

}  // namespace rackgauge::fuzz
