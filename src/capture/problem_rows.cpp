#include "capture/problem_rows.h"

namespace rackgauge::capture {

void add_problems(std::vector<RgpProblem>& rows, const std::string& file, const rgp::Problems& problems) {
  for (const auto& [offset, rule, severity, message, remedy] : problems.list()) {
    rows.push_back({file, offset, rule, severity == rgp::Severity::kError ? Severity::kError : Severity::kWarning,
                    message, remedy});
  }
  if (problems.omitted() != 0) rows.back().omitted_after = problems.omitted();
}

Status read_status(const rgp::Problems& problems) { return problems.lost_contents() ? Status::kFailed : Status::kOk; }

}  // namespace rackgauge::capture
