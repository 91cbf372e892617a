#include "view/html/bench/sections.h"

#include "base/names.h"
#include "view/html/bench/curves.h"
#include "view/html/bench/percentiles.h"
#include "view/html/bench/step_view.h"
#include "view/html/bench/verdict.h"

namespace rackgauge::html {
namespace {

// Of the steps that get a view, beyond those that the verdicts are about. They keep a page to a few megabytes.
constexpr size_t kMostViews = 150;
constexpr size_t kMostIntervals = 12'000;

constexpr auto kFlagWords = std::to_array<Named<std::string_view>>(
    {{"saturated", "over 1% of what fell due was not carried in time"},
     {"generator-bound", "the link had room, but our own worker was too busy to post on time"},
     {"few-samples", "the high percentiles only repeat the maximum"},
     {"oversubscribed", "workers outnumbered their CPUs, so the times include waiting for one"},
     {"simulated", "software stood in for the link"},
     {"lossy", "packets were lost, and not because the link was filled on purpose"},
     {"busy-host", "a worker waited for its CPU for over a tenth of the time"},
     {"throttled", "an end used up its CPU quota, and was paused"}});

// The steps that missed a limit come first, and then those whose worst operation was slowest.
void choose_views(std::vector<SavedRun>& runs) {
  struct Candidate {
    SavedStep* step;
    std::string id;
    int claim;
    std::optional<double> worst;
  };
  std::vector<Candidate> candidates;
  for (size_t index = 0; index < runs.size(); ++index) {
    SavedRun& run = runs[index];
    const size_t first = candidates.size();
    for (SavedStep& step : run.steps)
      candidates.push_back({&step, fmt::format("run{}-step{}", index + 1, step.number), 0, step.response("max")});
    for (const Field& miss : run.document["missed"].items()) {
      if (const std::optional<size_t> step = miss["step"].index(run.steps.size())) candidates[first + *step].claim = 1;
    }
    if (!run.steps.empty()) candidates[first + run.focus_index].claim = 2;
  }
  if (candidates.size() == 1) return;
  std::ranges::stable_sort(candidates, std::greater(),
                           [](const Candidate& each) { return std::pair(each.claim, each.worst); });
  size_t views = 0;
  size_t intervals = 0;
  for (const Candidate& candidate : candidates) {
    intervals += candidate.step->saved["intervals"].items().size();
    if (candidate.claim == 2 || (++views <= kMostViews && intervals <= kMostIntervals))
      candidate.step->view = candidate.id;
  }
}

Html views_of(const std::vector<SavedRun>& runs, size_t all_steps) {
  std::vector<View> views;
  std::optional<size_t> first;
  for (const SavedRun& run : runs) {
    for (const SavedStep& step : run.steps) {
      if (step.view.empty() && all_steps > 1) continue;
      if (&step == run.focus() && !first) first = views.size();
      views.push_back(
          {step.view, joined({runs.size() > 1 ? run.name : "", step.label()}), step_view(step, run, all_steps > 1)});
    }
  }
  Html all = picker(views, first.value_or(0));
  if (views.size() < all_steps) {
    all +=
        note(fmt::format("To keep the page small, {} of the {} steps are here: those of the verdicts, those that "
                         "missed a limit, and those with the slowest operations.",
                         views.size(), all_steps));
  }
  return all;
}

Html step_table(const SavedRun& run) {
  std::vector<Html> marks(run.steps.size());
  for (const SavedCurve& curve : run.curves) {
    if (curve.knee && curve.knee->step) marks[*curve.knee->step] += tag(Tone::kPlain, "knee");
    if (curve.slo && curve.slo->step) marks[*curve.slo->step] += tag(Tone::kGood, "highest within the limit");
  }
  for (const Field& miss : run.document["missed"].items()) {
    if (const std::optional<size_t> step = miss["step"].index(marks.size()))
      marks[*step] += tag(Tone::kBad, "missed " + miss["require"].text());
  }
  Table table({">Step", ">Size", ">Target ops/s", ">Achieved ops/s", ">Bandwidth", ">p50", ">p99", ">p99.9", ">Max",
               "Tail", "Notes"},
              run.steps.size());
  for (const SavedStep& step : run.steps) {
    table.add({link_to_view(step.view, step.number), size_text(step.size),
               step.target ? rate_text(step.target) : "unpaced", rate_text(step.rate), bandwidth_text(step.bandwidth),
               time_text(step.response("p50")), time_text(step.response("p99")), time_text(step.response("p99.9")),
               time_text(step.response("max")), brief_tail_of(step), marks[step.number - 1] += flags_of(step)});
  }
  Html all = table.html();
  for (const auto& flag : kFlagWords) {
    if (std::ranges::any_of(run.steps, [&](const SavedStep& step) { return step.has_flag(flag.name); }))
      all += note(fmt::format("{}: {}.", flag.name, flag.value));
  }
  return all;
}

std::string describe_host(const Field& host) {
  return joined(
      {host["name"].text(), host["kernel"] ? "kernel " + host["kernel"].text() : "", host["architecture"].text()});
}

Html machines_of(const SavedRun& run) {
  const Field peer = run.document["peer"];
  const std::string place = peer["own_process"] ? "a process on the same host" : describe_host(peer["host"]);
  Html all = list_of({{"Command", command_line(run.document["command"])},
                      {"Client", describe_host(run.document["host"])},
                      {"Server", joined({place, peer["own_process"] ? "" : peer["address"].text()}, " at ")},
                      {"Link", run.document["link"].text()},
                      {"Clock", run.document["clock_source"].text()},
                      {"Measured by", run.document["version"] ? "rackgauge " + run.document["version"].text() : ""}});
  return all += folded("The plan, with its defaults filled in", list_of(facts_of(run.document["plan"])));
}

}  // namespace

void add_benches(Page& page, const std::vector<Result>& results) {
  std::vector<SavedRun> runs(results.begin(), results.end());
  choose_views(runs);
  size_t all_steps = 0;
  for (size_t index = 0; index < runs.size(); ++index) {
    Verdict verdict = verdict_of(runs[index]);
    if (runs.size() > 1) verdict.colour = index % kHues;
    page.add(std::move(verdict));
    all_steps += runs[index].steps.size();
  }
  if (all_steps > 1) {
    page.add("Load and latency", {},
             columns({draw(latency_by_bandwidth(runs)), draw(percentiles_across(runs)), draw(rate_by_offer(runs)),
                      draw(bandwidth_by_size(runs)), draw(latency_by_size(runs)),
                      runs.size() > 1 ? draw(latency_over_time(runs)) : Html()}));
  }
  page.add("Inside a step", {}, views_of(runs, all_steps));
  for (const SavedRun& run : runs) page.add("Steps", run.name, step_table(run));
  for (const SavedRun& run : runs) page.add("Machines and command line", run.name, machines_of(run));
}

}  // namespace rackgauge::html
