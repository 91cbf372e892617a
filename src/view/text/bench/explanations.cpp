#include "view/text/bench/explanations.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "base/units.h"
#include "bench/verdict/verdict.h"
#include "view/text/judgement.h"

namespace rackgauge {
namespace {

constexpr size_t kMostStepsNamed = 12;
constexpr double kNoticeableExcess = 1.05;
constexpr Nanos kShortWindow = 100 * kMillisecond;
// The tail is worth a remark when it is this many times what the link itself took, and not tiny.
constexpr uint64_t kBacklogFactor = 10;
constexpr uint64_t kNoticeableBacklog = kMillisecond;

// Something to say about some of the steps. The words are given the one with the highest `badness`.
struct Remark {
  std::string_view label;
  std::function<bool(const StepResult&)> applies;
  std::function<std::string(const StepResult&)> words;
  std::function<double(const StepResult&)> badness = [](const StepResult&) { return 0; };
};

double p99(const Distribution& distribution) { return static_cast<double>(distribution.percentile(99)); }

std::string flag_words(Flag flag, const StepResult& step) {
  switch (flag) {
    case Flag::kSaturated:
      return fmt::format("operations fell due faster than they were carried. At worst {}{}.", shortfall_words(step),
                         step.unsent_ops > 0 ? fmt::format(", with {} unsent", step.unsent_ops) : "");
    case Flag::kGeneratorBound:
      return "the link had room, but our own worker was too busy to post on time (over shm and tcp it also moves "
             "the bytes). More --threads offer more.";
    case Flag::kFewSamples:
      return step.ops == 0
                 ? "at worst no operation completed, which leaves no samples. Run longer, or at a higher rate."
                 : fmt::format("as few as {}, so the high percentiles only repeat the maximum. Run longer.",
                               counted(step.ops, "operation"));
    case Flag::kOversubscribed:
      return "workers outnumber their CPUs and take turns, so the times include waiting for a CPU. Use fewer --threads "
             "or more CPUs; beside other busy programs, add --wait sleep.";
    case Flag::kSimulated:
      return "software stood in for the link, so the figures say nothing about any hardware.";
    case Flag::kLossy:
      return "packets were lost, and not because the link was filled on purpose.";
    case Flag::kBusyHost:
      return "a worker waited for its CPU for over a tenth of the time.";
    case Flag::kThrottled:
      return "an end used up its CPU quota, and was paused.";
  }
  return {};
}

bool has_hidden_backlog(const StepResult& step) {
  const Latencies& latencies = step.latencies;
  if (latencies.service.empty() || step.has(Flag::kSaturated)) return false;
  return latencies.response.percentile(99) >
         std::max(kBacklogFactor * latencies.service.percentile(99), kNoticeableBacklog);
}

std::vector<Remark> remarks() {
  std::vector<Remark> all;
  all.reserve(kFlags.size());
  for (const auto& [name, flag] : kFlags) {
    all.push_back({name, [flag = flag](const StepResult& step) { return step.has(flag); },
                   [flag = flag](const StepResult& step) { return flag_words(flag, step); },
                   [flag = flag](const StepResult& step) {
                     return flag == Flag::kSaturated ? step.shortfall : -static_cast<double>(step.ops);
                   }});
  }
  all.push_back({"uneven",
                 [](const StepResult& step) {
                   return step.request.rate && step.ops_per_s() > kNoticeableExcess * *step.target_ops_per_s();
                 },
                 [](const StepResult& step) {
                   return fmt::format(
                       "more arrivals fell into the window than its share: {} ops/s for a target of {}. A longer run "
                       "evens that out.",
                       format_rate(step.ops_per_s()), format_rate(*step.target_ops_per_s()));
                 },
                 [](const StepResult& step) { return step.ops_per_s() / *step.target_ops_per_s(); }});
  all.push_back({"backlog", has_hidden_backlog,
                 [](const StepResult& step) {
                   return fmt::format(
                       "p99 is {} from when an operation was due, but {} from when it was posted. The rest is time "
                       "spent waiting to be sent, behind a stall or a full queue.",
                       format_time(p99(step.latencies.response)), format_time(p99(step.latencies.service)));
                 },
                 [](const StepResult& step) { return p99(step.latencies.response); }});
  all.push_back({"short window", [](const StepResult& step) { return step.window < kShortWindow; },
                 [](const StepResult& step) {
                   return fmt::format(
                       "only {} were measured, in which one interruption can decide the result. Run longer.",
                       format_time(step.window));
                 },
                 [](const StepResult& step) { return -to_seconds(step.window); }});
  return all;
}

std::string which_steps(const std::vector<size_t>& numbers, size_t all_steps) {
  if (all_steps == 1) return "";
  if (numbers.size() == all_steps) return " (all steps)";
  if (numbers.size() > kMostStepsNamed) return fmt::format(" ({} steps)", numbers.size());
  return fmt::format(" (step{} {})", numbers.size() == 1 ? "" : "s", fmt::join(numbers, ", "));
}

std::string point_words(const StepResult& step) {
  std::string words = fmt::format("{} ops/s", format_rate(step.ops_per_s()));
  if (step.threads() > 1) words += fmt::format(" ({} per thread)", format_rate(step.ops_per_s() / step.threads()));
  words += fmt::format(", {} ({})", format_bandwidth(step.bytes_per_s()), format_bit_rate(step.bytes_per_s()));
  const Distribution& response = step.latencies.response;
  if (response.empty()) return words;
  return words + fmt::format(", p50 {}, p99 {}", format_time(static_cast<double>(response.percentile(50))),
                             format_time(p99(response)));
}

}  // namespace

std::string explain_flags(const RunResult& run, Style style) {
  std::string text;
  for (const Remark& remark : remarks()) {
    std::vector<size_t> numbers;
    const StepResult* worst = nullptr;
    for (size_t index = 0; index < run.steps.size(); ++index) {
      const StepResult& step = run.steps[index];
      if (!remark.applies(step)) continue;
      numbers.push_back(index + 1);
      if (worst == nullptr || remark.badness(step) > remark.badness(*worst)) worst = &step;
    }
    if (worst == nullptr) continue;
    const std::string steps = which_steps(numbers, run.steps.size()) + ':';
    text += style.caution(remark.label) + steps + wrapped(remark.words(*worst), remark.label.size() + steps.size());
  }
  return text;
}

std::string explain_curve(const RunResult& run, const Curve& curve, Style style) {
  const std::string at_size = run.plan.sizes.size() > 1 ? " at " + format_size(curve.size) : "";
  const auto found = [&](const std::string& what, size_t step) {
    return fmt::format("{} {} (step {}).\n", style.good(what + at_size + ':'), point_words(run.steps[step]), step + 1);
  };
  if (run.plan.slo) {
    if (curve.slo) return found("Highest rate with " + run.plan.slo->text(), *curve.slo);
    const StepResult& last = run.steps_of(curve).back();
    return fmt::format("{} At {} ops/s {}.\n",
                       style.bad(fmt::format("No rate keeps {}{}.", run.plan.slo->text(), at_size)),
                       format_rate(*last.target_ops_per_s()), run.plan.slo->describe(last));
  }
  if (curve.knee) return found("Knee", *curve.knee);
  return fmt::format("{} {}.\n", style.caution("No knee" + at_size + ':'), curve.no_knee_reason);
}

std::string explain_tail(const RunResult& run) {
  const std::optional<size_t> index = run.verdict.explained_step;
  if (!index || !run.steps[*index].tail) return {};
  return fmt::format("{}{}.\n", run.steps.size() > 1 ? fmt::format("In step {}, ", *index + 1) : "",
                     run.steps[*index].tail->verdict());
}

std::string explain_misses(const RunResult& run) {
  std::string text;
  for (const Miss& miss : run.verdict.misses) text += miss_words(run, miss) + '\n';
  return text;
}

}  // namespace rackgauge
