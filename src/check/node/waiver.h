#pragma once

#include "result/judgement.h"

namespace rackgauge::node {

// A finding that the site accepts.
struct Waiver {
  // "CODE:SUBJECT", or "CODE" for every subject. Throws a usage error.
  static Waiver parse(std::string_view text);

  bool covers(const Finding& finding) const;

  std::string code;
  std::string subject;
};

}  // namespace rackgauge::node
