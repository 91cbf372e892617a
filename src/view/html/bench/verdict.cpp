#include "view/html/bench/verdict.h"

#include "base/units.h"
#include "bench/explain/tail.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostLines = 5;

// In the order of kCauses, for a result that has shares and no sentence.
constexpr std::array<std::string_view, kCauses.size()> kCauseWords = {
    "the client's worker was not running", "the server's worker was not running", "the time went between the two ends",
    "more was offered than the link can carry"};

Shares shares_of(const SavedStep& step) {
  Shares shares;
  for (const auto& [name, cause] : kCauses) shares[cause] = step.saved["tail"]["shares"][name].number().value_or(0);
  return shares;
}

std::string whole_percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

Html stack_of(const Shares& shares) {
  Html pieces;
  for (size_t cause = 0; cause < kCauses.size(); ++cause) {
    if (shares.parts[cause] <= 0) continue;
    pieces += markup(R"html(<span style="width:{};background:var(--c{})"></span>)html",
                     percent_text(shares.parts[cause]), cause);
  }
  return markup(R"(<span class="stack">{}</span>)", pieces);
}

std::string about(const SavedRun& run) {
  const Field plan = run.document["plan"];
  const Field peer = run.document["peer"];
  const SavedStep* const step = run.focus();
  const std::optional<size_t> threads = (step != nullptr ? step->saved : plan)["threads"].index(SIZE_MAX);
  const std::string other = peer["own_process"] ? "" : (peer["host"] ? peer["host"]["name"] : peer["address"]).text();
  return joined({joined({plan["op"].text(), plan["transport"].text()}, " over "),
                 run.sizes.size() == 1 ? size_text(run.sizes.front())
                 : run.sizes.empty()   ? ""
                                       : counted(run.sizes.size(), "size"),
                 threads ? counted(*threads, "thread") : "",
                 joined({run.document["host"]["name"].text(), other}, " to "),
                 step != nullptr ? date_text(run.steps.front().saved["start_unix_ns"].number()) : ""});
}

std::string words_for(const SavedCurve& curve, const SavedRun& run) {
  const std::string at_size = run.sizes.size() > 1 ? " at " + size_text(curve.size) : "";
  const std::string limit = run.slo.empty() ? "the limit" : run.slo;
  if (curve.missed_slo) return fmt::format("No rate keeps {}{}", limit, at_size);
  const std::optional<Landmark> found = curve.slo ? curve.slo : curve.knee;
  if (!found) return {};
  return fmt::format("{}{}: {} ops/s, {}", curve.slo ? "Highest rate with " + limit : "Knee", at_size,
                     format_rate(found->rate), format_bandwidth(found->rate * found->size));
}

std::string words_for(const SavedStep& step, const SavedRun& run) {
  const std::string carried = joined({with_unit(rate_text(step.rate), "ops/s"), bandwidth_text(step.bandwidth)});
  const std::string words = joined({carried, time_text(step.response("p99"))}, ", with a p99 of ");
  const auto repeats = std::ranges::count_if(run.steps, [&](const SavedStep& each) {
    return each.size == step.size && each.target == step.target && !each.unfinished;
  });
  const std::string among = repeats > 1 ? fmt::format(" (the median of {} repeats)", repeats) : "";
  if (std::ranges::count_if(run.steps, &SavedStep::is_typical) == 1) return words + among;
  return fmt::format("Highest bandwidth{}: {}{}", run.sizes.size() > 1 ? ", at " + size_text(step.size) : "", words,
                     among);
}

std::vector<std::string> misses_of(const SavedRun& run) {
  std::vector<std::string> lines;
  for (const Field& miss : run.document["missed"].items()) {
    const std::string measured =
        joined({time_text(miss["measured_ns"].number()), bandwidth_text(miss["measured_bytes_per_s"].number()),
                with_unit(rate_text(miss["measured_ops_per_s"].number()), "ops/s")});
    lines.push_back(fmt::format("Step {} missed {}: it {}", miss["step"].number().value_or(0) + 1,
                                miss["require"].text(), measured.empty() ? "has no samples" : "was " + measured));
  }
  return lines;
}

Facts figures_of(const SavedStep& step, bool is_alone) {
  Facts figures = {{"step", is_alone ? Html() : link_to_view(step.view, step.number)},
                   {"rate", with_unit(rate_text(step.rate), "ops/s")},
                   {"bandwidth", bandwidth_text(step.bandwidth)},
                   {"in bits", step.bandwidth ? format_bit_rate(*step.bandwidth) : ""}};
  for (const char* name : {"p50", "p99", "p99.9", "max"}) figures.emplace_back(name, time_text(step.response(name)));
  figures.emplace_back("flags", flags_of(step));
  return figures;
}

}  // namespace

Html flags_of(const SavedStep& step) {
  Html tags = step.unfinished ? tag(Tone::kCaution, "unfinished") : Html();
  for (const Field& flag : step.saved["flags"].items()) tags += tag(Tone::kCaution, flag.text());
  return tags;
}

Html tail_of(const SavedStep& step, std::string_view lead) {
  const Shares shares = shares_of(step);
  const Cause first = shares.largest();
  if (shares[first] <= 0) return {};
  const Field tail = step.saved["tail"];
  const std::string sentence = tail["verdict"] ? tail["verdict"].text()
                                               : fmt::format("{} of the tail: {}", whole_percent(shares[first]),
                                                             kCauseWords[static_cast<size_t>(first)]);
  Html legend;
  for (const auto& [name, cause] : kCauses) {
    legend += markup("<span>{}{} {}</span>", key(static_cast<size_t>(cause)), name,
                     tail["shares"][name] ? whole_percent(shares[cause]) : "not observed");
  }
  return markup(R"(<p>{}{}.</p><div class="shares">{}{}</div>)", lead, sentence, stack_of(shares), legend);
}

Html brief_tail_of(const SavedStep& step) {
  const Shares shares = shares_of(step);
  const Cause first = shares.largest();
  if (shares[first] <= 0) return {};
  return markup("{}{}&nbsp;{}", stack_of(shares), name_of(kCauses, first), whole_percent(shares[first]));
}

Verdict verdict_of(const SavedRun& run) {
  Verdict verdict{.name = run.name, .about = about(run)};
  const std::string status = run.document["status"].text();
  const bool ended_early = !status.empty() && status != "ok";
  // A result without findings has only its list of misses to conclude from.
  const bool is_judged = static_cast<bool>(run.document["findings"]);
  std::vector<std::string> lines = is_judged ? std::vector<std::string>() : misses_of(run);
  bool missed = !lines.empty();
  for (const SavedCurve& curve : run.curves) {
    if (curve.missed_slo && ended_early) continue;
    const std::string words = words_for(curve, run);
    if (!words.empty()) lines.insert(curve.missed_slo && !missed ? lines.begin() : lines.end(), words);
    missed |= curve.missed_slo;
  }
  const SavedStep* const step = run.focus();
  if (lines.empty() && step != nullptr) {
    // After a miss the focus is the step that missed, which a finding describes.
    if (run.document["missed"].items().empty()) lines.push_back(words_for(*step, run));
    const bool swept = static_cast<bool>(run.document["plan"]["sweep_ops_per_s_per_thread"]);
    if (swept && run.document["knee_reason"]) lines.push_back("No knee: " + run.document["knee_reason"].text());
  }

  const std::string required = run.document["plan"]["require"].text();
  if (is_judged) {
    verdict.show_judgement(run.document);
    const std::string reason = run.document["outcome_reason"].text();
    if (run.document["outcome"] && !reason.empty() && !ended_early)
      lines.insert(lines.begin(), verdict.outcome + ": " + reason);
  } else if (missed || !required.empty() || run.curves.front().slo) {
    verdict.tone = missed ? Tone::kBad : Tone::kGood;
    verdict.outcome = missed ? "Missed" : "Met";
    if (!missed && !ended_early && !required.empty() && step != nullptr)
      lines.insert(lines.begin() + 1, "Every step met " + required);
  }
  if (lines.empty()) lines.emplace_back(ended_early || step != nullptr ? "" : "The result has no steps");
  verdict.headline = lines.front();
  for (size_t index = 1; index < std::min(lines.size(), kMostLines); ++index)
    verdict.details += paragraph(lines[index] + '.');
  if (lines.size() > kMostLines)
    verdict.details += note(fmt::format("And {} more: see the steps.", lines.size() - kMostLines));

  if (std::ranges::any_of(run.steps, [](const SavedStep& each) { return each.has_flag("simulated"); }))
    verdict.details += paragraph(kSimulatedWords);
  if (run.document["plan"]["direct_access"].is_true())
    verdict.details += paragraph("These are direct accesses to the peer's memory, and cross no link.");
  if (step != nullptr) {
    verdict.figures = figures_of(*step, run.steps.size() == 1);
  }
  const std::optional<size_t> explained = run.document["explained_step"].index(run.steps.size());
  if (const SavedStep* const blamed = explained ? &run.steps[*explained] : is_judged ? nullptr : step)
    verdict.details += tail_of(*blamed, run.steps.size() > 1 ? fmt::format("In step {}, ", blamed->number) : "");
  verdict.heed_status(run.document);
  return verdict;
}

}  // namespace rackgauge::html
