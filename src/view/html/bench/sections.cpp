#include "view/html/bench/sections.h"

#include "base/json/codec.h"
#include "view/html/bench/curves.h"
#include "view/html/bench/percentiles.h"
#include "view/html/bench/step_view.h"
#include "view/html/bench/verdict.h"
#include "view/text/bench.h"

namespace rackgauge::html {
namespace {

// Of the steps that get a view, beyond those that the verdicts are about. They keep a page to a few megabytes.
constexpr size_t kMostViews = 150;
constexpr size_t kMostIntervals = 12'000;

// The steps that missed a limit come first, and then those whose worst operation was slowest.
void choose_views(std::vector<ShownRun>& runs) {
  enum Priority { kOther, kMissed, kFocus };
  struct Candidate {
    ShownStep* step;
    std::string id;
    Priority priority;
    std::optional<double> worst;
  };
  std::vector<Candidate> candidates;
  for (size_t index = 0; index < runs.size(); ++index) {
    ShownRun& run = runs[index];
    const size_t first = candidates.size();
    for (ShownStep& step : run.steps)
      candidates.push_back({&step, fmt::format("run{}-step{}", index + 1, step.number), kOther, step->response().max});
    for (const Miss& miss : run->missed) candidates[first + miss.step].priority = kMissed;
    if (run->focus) candidates[first + run->focus->step].priority = kFocus;
  }
  if (candidates.size() == 1) return;
  std::ranges::stable_sort(candidates, std::greater(),
                           [](const Candidate& each) { return std::pair(each.priority, each.worst); });
  size_t views = 0;
  size_t intervals = 0;
  for (const Candidate& candidate : candidates) {
    intervals += candidate.step->result->intervals.size();
    if (candidate.priority == kFocus || (++views <= kMostViews && intervals <= kMostIntervals))
      candidate.step->view = candidate.id;
  }
}

Html step_views(const std::vector<ShownRun>& runs, size_t all_steps) {
  std::vector<View> views;
  std::optional<size_t> first;
  for (const ShownRun& run : runs) {
    for (const ShownStep& step : run.steps) {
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

Html step_table(const ShownRun& run) {
  std::vector<Html> marks(run.steps.size());
  for (const Curve& curve : run->curves) {
    if (const std::optional<size_t> step = curve.knee_step()) marks[*step] += tag(Tone::kPlain, "knee");
    if (const std::optional<size_t> step = curve.slo_step())
      marks[*step] += tag(Tone::kGood, "highest within the limit");
  }
  for (const Miss& miss : run->missed) marks[miss.step] += tag(Tone::kBad, "missed " + miss.require.text());
  Table table({">Step", ">Size", ">Target ops/s", ">Achieved ops/s", ">Bandwidth", ">p50", ">p99", ">p99.9", ">Max",
               "Tail", "Notes"},
              run.steps.size());
  for (const ShownStep& step : run.steps) {
    table.add({link_to_view(step.view, step.number), message_size_text(step->request.size),
               step->target_ops_per_s ? rate_text(step->target_ops_per_s) : "unpaced", rate_text(step.rate()),
               bandwidth_text(step.bandwidth()), time_text(step->response().p50), time_text(step->response().p99),
               time_text(step->response().p99_9), time_text(step->response().max), tail_cell(step),
               marks[step.number - 1] += flag_tags(step)});
  }
  Html all = table.html();
  for (const Explanation& explanation : run->explanations) all += note(explanation.name + ": " + explanation.text);
  return all;
}

std::string describe_host(const HostInfo& host) {
  return joined({host.name, host.kernel.empty() ? "" : "kernel " + host.kernel, host.architecture});
}

Html machines_and_plan(const ShownRun& run) {
  const PeerInfo peer = run->peer.value_or(PeerInfo());
  const std::string server = peer.own_process
                                 ? "a process on the same host"
                                 : joined({describe_host(peer.host.value_or(HostInfo())), peer.address}, " at ");
  Html all = list_of({{"Command", command_line(run->command)},
                      {"Client", describe_host(run->host)},
                      {"Server", server},
                      {"Link", link_text(run->link)},
                      {"Clock", run->clock_source},
                      {"Measured by", run->version.empty() ? "" : "rackgauge " + run->version}});
  // Where a file has no plan, the record holds only our defaults.
  if (run->plan.transport.empty()) return all;
  const Facts plan = facts_of(from_json<JsonValue>(to_json(run->plan)));
  return all += folded("The plan, with its defaults filled in", list_of(plan));
}

}  // namespace

void add_benches(Page& page, std::span<const NamedBench> results) {
  std::vector<ShownRun> runs;
  runs.reserve(results.size());
  for (const auto& [name, result] : results) runs.emplace_back(name, *result);
  choose_views(runs);
  size_t all_steps = 0;
  for (size_t index = 0; index < runs.size(); ++index) {
    Verdict verdict = bench_verdict(runs[index]);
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
  page.add("Inside a step", {}, step_views(runs, all_steps));
  for (const ShownRun& run : runs) page.add("Steps", run.name, step_table(run));
  for (const ShownRun& run : runs) page.add("Machines and command line", run.name, machines_and_plan(run));
}

}  // namespace rackgauge::html
