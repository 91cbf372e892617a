#include "rgp/problems.h"

#include <algorithm>

#include "rgp/limits.h"

namespace rackgauge::rgp {

void Problems::add(const Rule& rule, uint64_t offset, std::string message, std::string_view remedy) {
  if (list_.size() < limits::kMaxProblems || rule.effect > worst_) {
    list_.push_back({offset, std::string(rule.name),
                     rule.effect == Rule::kWarning ? Severity::kWarning : Severity::kError, std::move(message),
                     std::string(remedy.empty() ? rule.remedy : remedy)});
  } else {
    ++omitted_;
  }
  worst_ = std::max(worst_, rule.effect);
}

const Problem* Problems::first_error() const {
  const auto found = std::ranges::find(list_, Severity::kError, &Problem::severity);
  return found == list_.end() ? nullptr : &*found;
}

}  // namespace rackgauge::rgp
