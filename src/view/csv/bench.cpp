#include "view/csv/bench.h"

#include <fmt/format.h>

#include <algorithm>

#include "view/text/bench/table.h"

namespace rackgauge {
namespace {

template <typename Number>
std::string cell(const std::optional<Number>& value) {
  return value ? fmt::to_string(*value) : "";
}

std::string header() {
  std::string line =
      "step,role,transport,op,size_bytes,threads,depth,target_ops_per_s,ops_per_s,bytes_per_s,ops,unsent_ops,window_s,"
      "start_unix_ns";
  for (const std::string_view time : {"response", "service", "lag"}) {
    for (const std::string_view statistic : kStatisticNames) line += fmt::format(",{}_{}_ns", time, statistic);
  }
  return line + ",knee,flags\n";
}

std::string row(const RunResult& run, size_t index) {
  const bool unfinished = index == run.steps.size();
  const StepResult& step = unfinished ? *run.unfinished_step : run.steps[index];
  const Workload& workload = run.plan.workload;
  std::string line =
      fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{},{}", index + 1, name_of(kStepRoles, step.request.role),
                  workload.transport->name, name_of(kOps, workload.op), step.request.size, step.threads(),
                  workload.depth, cell(step.target_ops_per_s()), step.ops_per_s(), step.bytes_per_s(), step.ops,
                  step.unsent_ops, to_seconds(step.window), step.start_unix);
  for (const Distribution* time : {&step.latencies.response, &step.latencies.service, &step.latencies.lag}) {
    const std::optional<Summary> summary = summarise(*time);
    line += summary ? fmt::format(",{}", fmt::join(*summary, ",")) : std::string(kStatisticNames.size(), ',');
  }
  const bool is_knee = std::ranges::any_of(run.curves, [&](const Curve& curve) { return curve.knee == index; });
  const std::string_view mark = !unfinished ? "" : step.flags.empty() ? "unfinished" : "unfinished ";
  return line + fmt::format(",{:d},{}{}\n", is_knee, mark, flag_names(step, " "));
}

}  // namespace

std::string to_csv(const RunResult& run) {
  std::string text = header();
  for (size_t index = 0; index < run.steps.size(); ++index) text += row(run, index);
  if (run.unfinished_step) text += row(run, run.steps.size());
  return text;
}

}  // namespace rackgauge
