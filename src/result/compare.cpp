#include "result/compare.h"

#include <cmath>

#include "base/safe_text.h"
#include "base/units.h"

namespace rackgauge::compare {

std::string Subject::label() const {
  if (type != kStep && type != kKnee && type != kSlo) return std::string(name_of(kSubjectTypes, type));
  const std::string load = fmt::format("{}, {}, ", format_size(size), counted(threads, "thread"));
  if (type == kKnee) return load + "knee";
  if (type == kSlo) return load + "within " + terminal_text(limit);
  return load + (rate ? format_rate(*rate) + "/s" : "unpaced");
}

std::string format_change(double share) {
  constexpr double kTenfold = 9;
  constexpr double kMost = 1e6;
  if (std::abs(share) >= kMost) return share > 0 ? "+huge" : "-huge";
  return share >= kTenfold ? fmt::format("{:.0f}x", 1 + share) : fmt::format("{:+.1f}%", 100 * share);
}

}  // namespace rackgauge::compare
