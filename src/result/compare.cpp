#include "result/compare.h"

#include <fmt/format.h>

#include <cmath>

#include "base/host_list.h"
#include "base/safe_text.h"
#include "base/units.h"

namespace rackgauge::compare {

std::string Subject::load_label() const {
  std::vector<std::string> parts = {terminal_text(device), size == 0 ? "" : format_size(size),
                                    rate ? format_rate(*rate) + "/s" : ""};
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string Subject::label() const {
  if (is_of_scans()) {
    std::string who(name_of(kSubjectTypes, type));
    // The domain is left out, unless a rank follows it.
    std::vector<std::string> names = hosts;
    for (std::string& name : names) {
      if (!name.ends_with(')')) name.resize(short_host_name(name).size());
    }
    if (type == kNode || type == kLink) {
      who = fmt::format("{}{}{}", fmt::join(names, " -> "), direction.empty() ? "" : " ", direction);
    } else if (!hosts.empty()) {
      who += fmt::format(" of {}", host_ranges(names, RangeStyle::kShortest));
    }
    const std::string load = load_label();
    return terminal_text(who) + (load.empty() ? "" : ", " + load);
  }
  if (type == kKernel)
    return terminal_text(kernel) + (groups.empty() ? "" : fmt::format(", {} groups", fmt::join(groups, "x")));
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
