// The last lines of bench's text.
#include "view/bench_words.h"
#include "view/text/bench.h"
#include "view/text/print.h"

namespace rackgauge {
namespace bench_text {
namespace {

std::string at_size(const BenchResult& run, const Curve& curve) {
  return run.plan.sizes_bytes.size() > 1 || run.curves.size() > 1 ? " at " + format_size(curve.size) : "";
}

std::string in_step(const CurveMarker& marker) {
  return marker.step ? fmt::format(", in step {}", *marker.step + 1) : "";
}

// "p50 55.2 us, p99 2.37 ms".
std::string median_and_tail(const StepResult& step, const Percentiles& times) {
  std::string text = times.p50 ? "p50 " + response_words(step, times.p50) : "";
  if (times.p99) text += fmt::format("{}p99 {}", text.empty() ? "" : ", ", response_words(step, times.p99));
  return text;
}

std::string directions_line(const BenchResult& run, std::optional<size_t> step) {
  const std::string words = step ? directions_words(run, run.started_step(*step)) : "";
  return words.empty() ? words : "  " + words + ".\n";
}

// What the marker carried, and on a second line its response times.
std::string marker_lines(const BenchResult& run, const CurveMarker& marker) {
  const std::string bounds = confidence_words(marker);
  std::string text =
      fmt::format("{}{}{}{}.\n", carried_words(run, marker), in_step(marker), bounds.empty() ? "" : "; ", bounds);
  const StepResult unknown;
  const StepResult& step = marker.step ? run.started_step(*marker.step) : unknown;
  std::string times = median_and_tail(step, marker.response_ns.value_or(Percentiles()));
  if (const std::string quiet = median_and_tail(step, marker.quiet.value_or(Quiet()).response_ns); !quiet.empty()) {
    times += fmt::format("{}quiet {}", times.empty() ? "" : "; ", quiet);
    if (const std::string share = quiet_share_words(marker.quiet); !share.empty())
      times += fmt::format(" ({} of the time)", share);
  }
  if (!times.empty()) text += "  " + times + ".\n";
  return text + directions_line(run, marker.step);
}

std::string focus_lines(const BenchResult& run, Style style) {
  const std::string summary = focus_words(run);
  if (summary.empty() || run.steps.empty()) return {};
  const FocusStep& focus = *run.focus;
  return fmt::format("{}{}{}.\n{}", focus.reason == FocusStep::Reason::kOnlyLoad ? style.bold("Measured:") + ' ' : "",
                     terminal_text(summary), run.steps.size() > 1 ? fmt::format(", in step {}", focus.step + 1) : "",
                     directions_line(run, focus.step));
}

}  // namespace

std::string answer(const BenchResult& run, Style style) {
  std::string text;
  for (const Curve& curve : run.curves) {
    if (run.is_searched(curve)) text += peak_text(run, curve, style) + curve_text(run, curve, style);
  }
  text += focus_lines(run, style);
  // A run that measured nothing has only its error, which follows.
  if (run.started_steps() > 0 || run.outcome) text += judgement_text(run, run.outcome_reason, style);
  return text;
}

}  // namespace bench_text

std::string peak_text(const BenchResult& result, const Curve& curve, Style style) {
  if (!curve.peak) return {};
  return fmt::format("{} {}{}.\n{}", style.bold("Peak" + bench_text::at_size(result, curve) + ':'),
                     peak_words(result, curve), bench_text::in_step(*curve.peak),
                     bench_text::directions_line(result, curve.peak_step()));
}

std::string curve_text(const BenchResult& result, const Curve& curve, Style style) {
  const std::string at_size = bench_text::at_size(result, curve);
  if (!curve.slo) {
    if (curve.knee) return style.good("Knee" + at_size + ':') + ' ' + bench_text::marker_lines(result, *curve.knee);
    if (curve.knee_reason.empty()) return {};
    return fmt::format("{} {}.\n", style.caution("No knee" + at_size + ':'), terminal_text(curve.knee_reason));
  }
  const std::optional<Requirement>& limit = curve.slo->limit;
  const std::string which = (limit ? terminal_text(limit->text()) : "the limit") + at_size;
  if (!curve.missed_slo())
    return style.good("Highest rate with " + which + ':') + ' ' + bench_text::marker_lines(result, curve.slo->marker);
  std::string text = style.bad("No rate meets " + which + '.');
  if (limit && curve.step_count > 0) {
    const StepResult& last = result.steps[curve.last_step()];
    text += fmt::format(" At {} ops/s {}.", bench_text::rate_cell(last.target_ops_per_s.value_or(kUnknownRate)),
                        limit->describe(last));
  }
  return text + '\n';
}

}  // namespace rackgauge
