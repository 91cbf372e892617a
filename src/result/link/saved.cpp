#include "result/link/result.h"

namespace rackgauge {
namespace {

// Far above any rate or time, and low enough that products of them stay in range.
constexpr double kLargestLinkFigure = 1e30;

void keep_if_plausible(std::optional<double>& figure) {
  if (figure && (std::isnan(*figure) || *figure < 0 || *figure > kLargestLinkFigure)) figure.reset();
}

}  // namespace

void complete_saved(LinkResult& result) {
  for (LinkRun& run : result.runs) complete_saved(run.result);
  for (LinkDirection& direction : result.directions) {
    keep_if_plausible(direction.bytes_per_s);
    keep_if_plausible(direction.line_rate_share);
    if (direction.run >= result.runs.size()) direction.run.reset();
    if (direction.loss && (std::isnan(direction.loss->share) || direction.loss->share > 1)) direction.loss.reset();
  }
  if (std::optional<CurveMarker>& knee = result.knee) {
    for (auto* figure : {&knee->bytes_per_s, &knee->ops_per_s, &knee->ops_per_s_low, &knee->ops_per_s_high})
      keep_if_plausible(*figure);
  }
  if (result.outcome != Outcome::kPass || result.status == Status::kOk) return;
  result.outcome = Outcome::kInconclusive;
  result.outcome_reason = "the run did not finish";
}

}  // namespace rackgauge
