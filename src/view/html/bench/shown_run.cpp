#include "view/html/bench/shown_run.h"

#include <set>

#include "base/units.h"

namespace rackgauge::html {

std::string ShownStep::label() const {
  const std::string size = message_size_text(result->request.size);
  const std::string load = result->is_paced() ? joined({size, rate_text(result->target_ops_per_s) + " ops/s"}, " at ")
                                              : joined({size, "unpaced"});
  return fmt::format("step {}: {}{}", number, load, unfinished ? ", unfinished" : "");
}

ShownRun::ShownRun(std::string run_name, const BenchResult& run) : name(std::move(run_name)), result(&run) {
  std::set<uint64_t> distinct;
  for (size_t index = 0; index < run.started_steps(); ++index) {
    steps.push_back({&run.started_step(index), index + 1, index == run.steps.size()});
    distinct.insert(steps.back()->request.size);
  }
  sizes.assign(distinct.begin(), distinct.end());

  const auto add_limit = [&](std::string_view flag, const Requirement& limit) {
    const std::optional<Statistic> statistic = limit.bounded_statistic();
    if (!statistic) return;
    limit_rules.push_back({.label = fmt::format("{} {}", flag, limit.text()), .y = limit.limit()});
    limited_statistics.push_back(*statistic);
  };
  if (run.plan.slo) add_limit("--slo", *run.plan.slo);
  for (const Requirement& limit : run.plan.require) add_limit("--require", limit);
}

std::vector<Rule> limit_rules(std::span<const ShownRun> runs) {
  std::vector<Rule> rules;
  for (const ShownRun& run : runs) {
    for (const Rule& rule : run.limit_rules) {
      if (std::ranges::count(rules, rule.label, &Rule::label) == 0) rules.push_back(rule);
    }
  }
  return rules;
}

std::string message_size_text(uint64_t size) { return size > 0 ? format_size(size) : ""; }

}  // namespace rackgauge::html
