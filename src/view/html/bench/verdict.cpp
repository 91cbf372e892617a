#include "view/html/bench/verdict.h"

#include "base/units.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostLines = 5;

std::string whole_percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

// Null if the step has no tail, or none of it has a cause.
const Tail* attributed_tail(const ShownStep& step) {
  const std::optional<Tail>& tail = step->tail;
  return tail && tail->shares[tail->shares.largest()] > 0 ? &*tail : nullptr;
}

Html stacked_bar(const TailShares& shares) {
  Html pieces;
  for (const auto& [name, cause] : kCauses) {
    if (shares[cause] <= 0) continue;
    pieces += markup(R"html(<span style="width:{};background:var(--c{})"></span>)html", percent_text(shares[cause]),
                     static_cast<size_t>(cause));
  }
  return markup(R"(<span class="stack">{}</span>)", pieces);
}

std::string about(const ShownRun& run) {
  const ShownStep* const step = run.focus();
  const unsigned threads = step != nullptr ? (*step)->threads : run->plan.threads;
  const PeerInfo peer = run->peer.value_or(PeerInfo());
  const std::string other = peer.own_process ? "" : peer.host ? peer.host->name : peer.address;
  return joined({joined({run->plan.op, run->plan.transport}, " over "),
                 run.sizes.size() == 1 ? message_size_text(run.sizes.front())
                 : run.sizes.empty()   ? ""
                                       : counted(run.sizes.size(), "size"),
                 threads > 0 ? counted(threads, "thread") : "", joined({run->host.name, other}, " to "),
                 step != nullptr ? date_text(run.steps.front()->start_unix) : ""});
}

// Empty if the curve has neither a knee nor an SLO.
std::string curve_line(const Curve& curve, const ShownRun& run) {
  const std::string at_size = run.sizes.size() > 1 ? " at " + message_size_text(curve.size) : "";
  const std::string limit = curve.slo && curve.slo->limit ? curve.slo->limit->text() : "the limit";
  if (curve.missed_slo()) return fmt::format("No rate keeps {}{}", limit, at_size);
  const std::optional<CurveMarker> marker = curve.slo ? curve.slo->marker : curve.knee;
  if (!marker) return {};
  return fmt::format("{}{}: {}", curve.slo ? "Highest rate with " + limit : "Knee", at_size,
                     joined({with_unit(rate_text(marker->ops_per_s), "ops/s"), bandwidth_text(marker->bytes_per_s)}));
}

// For any other reason than these two, a finding or a curve's line describes the step.
std::string focus_line(const FocusStep& focus, const ShownRun& run) {
  const ShownStep& step = run.steps[focus.step];
  const std::string carried = joined({with_unit(rate_text(step.rate()), "ops/s"), bandwidth_text(step.bandwidth())});
  std::string words = joined({carried, time_text(step->response().p99)}, ", with a p99 of ");
  if (focus.repeats > 1) words += fmt::format(" (the median of {} repeats)", focus.repeats);
  if (focus.reason == FocusStep::Reason::kOnlyLoad) return words;
  if (focus.reason != FocusStep::Reason::kHighestBandwidth) return {};
  return fmt::format("Highest bandwidth{}: {}",
                     run.sizes.size() > 1 ? ", at " + message_size_text(step->request.size) : "", words);
}

// What the run found, the most important first.
std::vector<std::string> summary_lines(const ShownRun& run) {
  std::vector<std::string> lines;
  for (const bool missed : {true, false}) {
    for (const Curve& curve : run->curves) {
      if (curve.missed_slo() == missed) lines.push_back(curve_line(curve, run));
    }
  }
  std::erase(lines, "");
  if (lines.empty() && run->focus) {
    lines.push_back(focus_line(*run->focus, run));
    if (run->plan.sweep && !run->knee_reason.empty()) lines.push_back("No knee: " + run->knee_reason);
    std::erase(lines, "");
  }
  return lines;
}

Facts focus_figures(const ShownStep& step, bool is_alone) {
  const Percentiles response = step->response();
  return {{"step", is_alone ? Html() : link_to_view(step.view, step.number)},
          {"rate", with_unit(rate_text(step.rate()), "ops/s")},
          {"bandwidth", bandwidth_text(step.bandwidth())},
          {"in bits", step.bandwidth() ? format_bit_rate(step->bytes_per_s) : ""},
          {"p50", time_text(response.p50)},
          {"p99", time_text(response.p99)},
          {"p99.9", time_text(response.p99_9)},
          {"max", time_text(response.max)},
          {"flags", flag_tags(step)}};
}

}  // namespace

Html flag_tags(const ShownStep& step) {
  Html tags = step.unfinished ? tag(Tone::kCaution, "unfinished") : Html();
  for (const Flag flag : step->flags) tags += tag(Tone::kCaution, name_of(kFlags, flag));
  for (const Remark remark : step->remarks) tags += tag(Tone::kPlain, name_of(kRemarks, remark));
  return tags;
}

Html tail_paragraph(const ShownStep& step, std::string_view lead) {
  const Tail* const tail = attributed_tail(step);
  if (tail == nullptr) return {};
  Html legend;
  for (const auto& [name, cause] : kCauses) {
    legend += markup("<span>{}{} {}</span>", key(static_cast<size_t>(cause)), name,
                     tail->shares.observed(cause) ? whole_percent(tail->shares[cause]) : "not observed");
  }
  return markup(R"(<p>{}{}.</p><div class="shares">{}{}</div>)", lead, tail->verdict, stacked_bar(tail->shares),
                legend);
}

Html tail_cell(const ShownStep& step) {
  const Tail* const tail = attributed_tail(step);
  if (tail == nullptr) return {};
  const Cause first = tail->shares.largest();
  return markup("{}{}&nbsp;{}", stacked_bar(tail->shares), name_of(kCauses, first), whole_percent(tail->shares[first]));
}

Verdict bench_verdict(const ShownRun& run) {
  Verdict verdict{.name = run.name, .about = about(run)};
  verdict.apply_judgement(*run.result);
  const bool ended_early = run->status != Status::kOk;
  std::vector<std::string> lines = summary_lines(run);
  if (run->outcome && !run->outcome_reason.empty() && !ended_early)
    lines.insert(lines.begin(), verdict.outcome + ": " + run->outcome_reason);
  if (lines.empty()) lines.emplace_back(ended_early || !run.steps.empty() ? "" : "The result has no steps");
  verdict.headline = lines.front();
  for (size_t index = 1; index < std::min(lines.size(), kMostLines); ++index)
    verdict.details += paragraph(lines[index] + '.');
  if (lines.size() > kMostLines)
    verdict.details += note(fmt::format("And {} more: see the steps.", lines.size() - kMostLines));

  if (std::ranges::any_of(run.steps, [](const ShownStep& step) { return step->has(Flag::kSimulated); }))
    verdict.details += paragraph(kSimulatedWords);
  if (run->plan.direct_access)
    verdict.details += paragraph("These are direct accesses to the peer's memory, and cross no link.");
  if (const ShownStep* const step = run.focus()) verdict.figures = focus_figures(*step, run.steps.size() == 1);
  if (const std::optional<size_t> index = run->explained_step) {
    verdict.details +=
        tail_paragraph(run.steps[*index], run.steps.size() > 1 ? fmt::format("In step {}, ", *index + 1) : "");
  }
  verdict.apply_status(run->status, run->error);
  return verdict;
}

}  // namespace rackgauge::html
