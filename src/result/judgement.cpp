#include "result/judgement.h"

#include <algorithm>

namespace rackgauge {

void Judgement::add(Finding finding) {
  const auto place = std::ranges::upper_bound(findings, finding.severity, {}, &Finding::severity);
  findings.insert(place, std::move(finding));
}

const Finding* Judgement::find(std::string_view code) const {
  const auto found = std::ranges::find(findings, code, &Finding::code);
  return found == findings.end() ? nullptr : &*found;
}

}  // namespace rackgauge
