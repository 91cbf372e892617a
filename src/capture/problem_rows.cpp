#include "capture/problem_rows.h"

#include "capture/remedies.h"

namespace rackgauge::capture {

void add_problems(std::vector<RgpProblem>& rows, const std::string& file, const rgp::Problems& problems,
                  std::optional<uint64_t> missing_hz) {
  if (problems.list().empty()) return;
  const Remedies remedies(file, problems, missing_hz);
  for (const rgp::Problem& problem : problems.list()) {
    const Severity severity = problem.severity == rgp::Severity::kError ? Severity::kError : Severity::kWarning;
    rows.push_back({file, problem.offset, problem.rule, severity, problem.message, remedies.of(problem)});
  }
  if (problems.omitted() != 0) rows.back().omitted_after = problems.omitted();
}

void add_walk_problems(std::vector<RgpProblem>& rows, const std::string& file, const rgp::Problems& problems) {
  const size_t earlier = rows.size();
  add_problems(rows, file, problems);
  for (RgpProblem& row : std::span(rows).subspan(earlier)) row.offset.reset();
}

Status read_status(const rgp::Problems& problems) { return problems.lost_contents() ? Status::kFailed : Status::kOk; }

}  // namespace rackgauge::capture
