#include "view/html/sections.h"

#include <numeric>

#include "base/topology.h"
#include "view/bench_words.h"
#include "view/html/bench/shown_run.h"
#include "view/text/print.h"

namespace rackgauge::html {
namespace {

// Limits on the steps that get a view, besides the verdicts' focus steps. They keep a page to a few megabytes.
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
  bool first_failed = false;
  for (const ShownRun& run : runs) {
    const bool failed = run->outcome == Outcome::kFail || run->status == Status::kFailed;
    for (const ShownStep* each : run.by_rate()) {
      const ShownStep& step = *each;
      if (step.view.empty() && all_steps > 1) continue;
      if (&step == run.focus() && (!first || (failed && !first_failed))) {
        first = views.size();
        first_failed = failed;
      }
      views.push_back({step.view, joined({run.legend, step.label()}), step_view(step, run, all_steps > 1)});
    }
  }
  Html all = picker(views, first.value_or(0));
  if (views.size() < all_steps) {
    all +=
        note(fmt::format("To keep the page small, {} of the {} steps are shown: those that the verdicts are about, "
                         "those that missed a limit, and those with the slowest operations.",
                         views.size(), all_steps));
  }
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
                      {"Client's CPUs", run->client_cpus.empty() ? "" : format_cpu_list(run->client_cpus)},
                      {"Server", server},
                      {"Server's CPUs", run->server_cpus.empty() ? "" : format_cpu_list(run->server_cpus)},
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

std::vector<const ShownStep*> ShownRun::by_rate() const {
  std::vector<size_t> order(result->steps.size());
  std::iota(order.begin(), order.end(), 0);
  if (result->varies_rate()) order = in_order_of_rate(*result, std::move(order));
  std::vector<const ShownStep*> sorted;
  sorted.reserve(steps.size());
  for (const size_t index : order) sorted.push_back(&steps[index]);
  if (result->unfinished_step) sorted.push_back(&steps.back());
  return sorted;
}

std::string ShownRun::bandwidth_text(double bytes_per_s) const {
  return if_known(bytes_per_s) ? bandwidth_words(*result, bytes_per_s) : "";
}

void add_benches(Page& page, std::span<const NamedBench> results) {
  std::vector<ShownRun> runs;
  runs.reserve(results.size());
  size_t all_steps = 0;
  for (const NamedBench& bench : results) {
    ShownRun& run = runs.emplace_back(bench.name, *bench.result);
    if (results.size() > 1) run.legend = bench.name;
    run.colour = (runs.size() - 1) % kHues;
    all_steps += run.steps.size();
  }
  choose_views(runs);
  for (size_t index = 0; index < runs.size(); ++index) {
    if (results[index].has_verdict) page.add(bench_verdict(runs[index]));
  }
  if (all_steps > 1) page.add("Load and latency", {}, charts_across_steps(runs));
  for (size_t index = 1; index < runs.size(); ++index)
    page.add("Differences", runs[index].name, differences(runs.front(), runs[index]));
  page.add("Inside a step", {}, step_views(runs, all_steps));
  for (const ShownRun& run : runs) page.add("Steps", run.name, step_table(run));
  for (const ShownRun& run : runs) page.add("Machines and command line", run.name, machines_and_plan(run));
}

}  // namespace rackgauge::html
