// The card at the top of the page, which has a run's answer.
#include "view/bench_words.h"
#include "view/html/bench/shown_run.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostAnswerLines = 6;

std::string about_run(const ShownRun& run) {
  const ShownStep* const step = run.focus();
  const unsigned threads = step != nullptr ? (*step)->threads : run->plan.threads;
  const PeerInfo peer = run->peer.value_or(PeerInfo());
  const std::string other = peer.own_process ? "" : peer.host ? peer.host->name : peer.address;
  return joined({joined({run->plan.op, run->plan.transport}, " over "),
                 run.sizes.size() == 1 ? message_size_text(*run.sizes.begin())
                 : run.sizes.empty()   ? ""
                                       : counted(run.sizes.size(), "size"),
                 threads > 0 ? counted(threads, "thread") : "", joined(load_clauses(run->plan)),
                 joined({run->host.name, other}, " to "),
                 step != nullptr ? date_text(run.steps.front()->start_unix) : ""});
}

// The curve's knee or SLO, and then its peak. Either may be empty.
std::array<std::string, 2> curve_lines(const Curve& curve, const ShownRun& run) {
  if (!run->is_searched(curve)) return {};
  const std::string at_size = run.sizes.size() > 1 ? " at " + message_size_text(curve.size) : "";
  const std::string peak = curve.peak ? fmt::format("Peak{}: {}", at_size, peak_words(*run.result, curve)) : "";
  const std::string limit = curve.slo && curve.slo->limit ? curve.slo->limit->text() : "the limit";
  if (curve.missed_slo()) return {fmt::format("No rate meets {}{}", limit, at_size), peak};
  const std::optional<CurveMarker> marker = curve.slo ? curve.slo->marker : curve.knee;
  if (!marker) return {peak, curve.knee_reason.empty() ? "" : fmt::format("No knee{}: {}", at_size, curve.knee_reason)};
  return {fmt::format("{}{}: {}", curve.slo ? "Highest rate with " + limit : "Knee", at_size,
                      joined({carried_words(*run.result, *marker), confidence_words(*marker)}, "; ")),
          peak};
}

// What the run found. The lines about the focus step's size come first, since the card's figures are that step's.
std::vector<std::string> answer_lines(const ShownRun& run) {
  std::vector<const Curve*> curves;
  for (const Curve& curve : run->curves) curves.push_back(&curve);
  std::ranges::stable_sort(curves, std::greater(), [&](const Curve* curve) {
    return std::pair(curve->missed_slo(), run.focus() != nullptr && curve->size == run.focus()->size());
  });
  std::vector<std::string> lines;
  if (const std::string summary = focus_words(*run.result); !summary.empty()) lines.push_back(summary);
  for (const Curve* curve : curves) {
    for (const std::string& line : curve_lines(*curve, run)) lines.push_back(line);
  }
  if (run->curves.empty() && run->focus && run->plan.sweep && !run->knee_reason.empty())
    lines.push_back("No knee: " + run->knee_reason);
  std::erase(lines, "");
  return lines;
}

Facts focus_figures(const ShownStep& step, const ShownRun& run) {
  const Percentiles response = step->response();
  const Percentiles quiet = step.quiet_times();
  Facts figures = {{"step", run.steps.size() == 1 ? Html() : link_to_view(step.view, step.number)},
                   {"size", run.sizes.size() > 1 ? message_size_text(step.size()) : ""},
                   {"rate", with_unit(rate_text(step.rate()), "ops/s")},
                   {"bandwidth", run.bandwidth_text(step->bytes_per_s)}};
  for (const DirectionResult& direction : step.directions_apart())
    figures.emplace_back(direction_name(direction.from), run.bandwidth_text(direction.bytes_per_s));
  figures.insert(figures.end(), {{"p50", step.response_text(response.p50)},
                                 {"p99", step.response_text(response.p99)},
                                 {"p99.9", step.response_text(response.p99_9)},
                                 {"max", step.response_text(response.max)},
                                 {"quiet p50", step.response_text(quiet.p50)},
                                 {"quiet p99", step.response_text(quiet.p99)},
                                 {"quiet share", quiet_share_words(step->quiet)},
                                 {"lost", step->lost_ops ? Html(*step->lost_ops) : Html()},
                                 {"flags", flag_tags(step)}});
  return figures;
}

}  // namespace

Verdict bench_verdict(const ShownRun& run) {
  Verdict verdict{.name = run.name, .about = about_run(run)};
  if (!run.legend.empty()) verdict.colour = run.colour;
  verdict.apply_judgement(*run.result);
  const bool ended_early = run->status != Status::kOk;
  std::vector<std::string> lines = answer_lines(run);
  if (run->outcome && !run->outcome_reason.empty() && !ended_early)
    lines.insert(lines.begin(), verdict.outcome + ": " + run->outcome_reason);
  if (lines.empty()) lines.emplace_back(ended_early || !run.steps.empty() ? "" : "The result has no steps");
  verdict.headline = lines.front();
  Html rest;
  for (size_t index = 1; index < lines.size(); ++index)
    (index < kMostAnswerLines ? verdict.answers : rest) += paragraph(lines[index] + '.');
  verdict.answers += folded("The other sizes", rest);

  if (std::ranges::any_of(run.steps, [](const ShownStep& step) { return step->has(Flag::kSimulated); }))
    verdict.details += paragraph(kSimulatedWords);
  if (run->plan.direct_access)
    verdict.details += paragraph("These are direct accesses to the peer's memory, and cross no link.");
  if (const ShownStep* const step = run.focus()) verdict.figures = focus_figures(*step, run);
  if (const std::optional<size_t> index = run->explained_step) {
    verdict.details +=
        tail_paragraph(run.steps[*index], run.steps.size() > 1 ? fmt::format("In step {}, ", *index + 1) : "");
  }
  verdict.apply_status(run->status, run->error);
  return verdict;
}

}  // namespace rackgauge::html
