#include "view/html/sections.h"

#include "view/html/bench/shown_run.h"
#include "view/text/print.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostLines = 5;
// Limits on the steps that get a view, besides the verdicts' focus steps. They keep a page to a few megabytes.
constexpr size_t kMostViews = 150;
constexpr size_t kMostIntervals = 12'000;

std::string about(const ShownRun& run) {
  const ShownStep* const step = run.focus();
  const unsigned threads = step != nullptr ? (*step)->threads : run->plan.threads;
  const PeerInfo peer = run->peer.value_or(PeerInfo());
  const std::string other = peer.own_process ? "" : peer.host ? peer.host->name : peer.address;
  return joined({joined({run->plan.op, run->plan.transport}, " over "),
                 run.sizes.size() == 1 ? message_size_text(*run.sizes.begin())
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
    if (!run->focus->summary.empty()) lines.push_back(run->focus->summary);
    if (run->plan.sweep && !run->knee_reason.empty()) lines.push_back("No knee: " + run->knee_reason);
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

Verdict bench_verdict(const ShownRun& run) {
  Verdict verdict{.name = run.name, .about = about(run)};
  if (!run.legend.empty()) verdict.colour = run.colour;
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
      views.push_back({step.view, joined({run.legend, step.label()}), step_view(step, run, all_steps > 1)});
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
    table.add({link_to_view(step.view, step.number), message_size_text(step.size()),
               step.target() ? rate_text(step.target()) : "unpaced", rate_text(step.rate()),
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

std::string ShownStep::label() const {
  const std::string size = message_size_text(result->request.size);
  const std::string load = result->is_paced() ? joined({size, rate_text(result->target_ops_per_s) + " ops/s"}, " at ")
                                              : joined({size, "unpaced"});
  return fmt::format("step {}: {}{}", number, load, unfinished ? ", unfinished" : "");
}

ShownRun::ShownRun(std::string run_name, const BenchResult& run) : name(std::move(run_name)), result(&run) {
  for (size_t index = 0; index < run.started_steps(); ++index) {
    steps.push_back({&run.started_step(index), index + 1, index == run.steps.size()});
    sizes.insert(steps.back()->request.size);
  }

  const auto add_limit = [&](std::string_view flag, const Requirement& limit) {
    const std::optional<Statistic> statistic = limit.bounded_statistic();
    if (!statistic) return;
    limit_rules.push_back({.label = fmt::format("{} {}", flag, limit.text()), .y = limit.limit()});
    limited_statistics.push_back(*statistic);
  };
  if (run.plan.slo) add_limit("--slo", *run.plan.slo);
  for (const Requirement& limit : run.plan.require) add_limit("--require", limit);
}

void add_benches(Page& page, std::span<const NamedBench> results) {
  std::vector<ShownRun> runs;
  runs.reserve(results.size());
  size_t all_steps = 0;
  for (const auto& [name, result] : results) {
    ShownRun& run = runs.emplace_back(name, *result);
    if (results.size() > 1) run.legend = name;
    run.colour = (runs.size() - 1) % kHues;
    all_steps += run.steps.size();
  }
  choose_views(runs);
  for (const ShownRun& run : runs) page.add(bench_verdict(run));
  if (all_steps > 1) page.add("Load and latency", {}, charts_across_steps(runs));
  page.add("Inside a step", {}, step_views(runs, all_steps));
  for (const ShownRun& run : runs) page.add("Steps", run.name, step_table(run));
  for (const ShownRun& run : runs) page.add("Machines and command line", run.name, machines_and_plan(run));
}

}  // namespace rackgauge::html
