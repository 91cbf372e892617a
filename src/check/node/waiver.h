#pragma once

#include <string>
#include <vector>

namespace rackgauge::node {

// A finding that the site accepts.
struct Waiver {
  // "CODE:SUBJECT", or "CODE" for every subject. Throws a usage error.
  static Waiver parse(std::string_view text);

  bool covers(std::string_view finding_code, const std::vector<std::string>& subjects) const;

  std::string code;
  std::string subject;
};

}  // namespace rackgauge::node
