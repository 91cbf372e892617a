// One step from close up: its percentiles, workers and counters.
#include "view/bench_words.h"
#include "view/text/bench.h"

namespace rackgauge::bench_text {
namespace {

constexpr size_t kMostWorkersListed = 16;
constexpr size_t kCounterNameWidth = 30;

std::string count_text(double value, const CounterInfo& counter) {
  if (counter.is_time()) return format_time(value);
  return value >= 1000 ? format_rate(value) : fmt::format("{:.3g}", value);
}

}  // namespace

std::string percentile_table(const StepResult& step, Style style) {
  if (!step.response_ns) return {};
  std::vector<TextTable::Column> columns = {{.width = 9}};
  for (const std::string_view name : kStatisticNames) columns.push_back(number_column(name));
  columns.emplace_back();
  TextTable table(std::move(columns), 0, 1);
  const auto add = [&](const char* label, const std::optional<Percentiles>& times, const std::string& meaning) {
    TextTable::Row cells = {label};
    for (const std::optional<double> value : times.value_or(Percentiles()).all())
      cells.push_back(response_cell(step, value));
    cells.push_back(' ' + meaning);
    table.add(std::move(cells));
  };
  add("response", step.response_ns, step.is_paced() ? "due to completed" : "posted to completed");
  if (step.quiet) {
    const std::string share = quiet_share_words(step.quiet);
    add("quiet", step.quiet->response_ns, share.empty() ? "" : share + " of the time");
  }
  if (step.is_paced()) {
    add("service", step.service_ns, "posted to completed");
    add("lag", step.lag_ns, "due to posted");
  }
  return table.text(style);
}

std::string worker_table(const StepResult& step, Style style) {
  if (step.workers.size() < 2) return {};
  if (step.workers.size() > kMostWorkersListed) return "Each worker's figures are in the --json result.\n";
  TextTable table({number_column("worker", 7), number_column("CPU", 5), number_column("achieved/s"),
                   number_column("p50"), number_column("p99"), number_column("max")},
                  0, 1);
  for (size_t index = 0; const WorkerResult& worker : step.workers) {
    const Percentiles response = worker.response_ns.value_or(Percentiles());
    table.add({fmt::format("{}{}", worker.end == RunEnd::kServer ? "peer " : "", index++),
               worker.cpu ? std::to_string(*worker.cpu) : "-", rate_cell(worker.ops_per_s),
               response_cell(step, response.p50), response_cell(step, response.p99),
               response_cell(step, response.max)});
  }
  return table.text(style);
}

// Counts that neither end has are left out. A metric was asked for by name, so its absence is explained.
std::string counter_table(const BenchResult& run, size_t index, Style style) {
  const StepResult& step = run.steps[index];
  if (!step.counters) return {};
  const std::string title = run.steps.size() == 1 ? "counters" : fmt::format("counters of step {}", index + 1);
  const TextTable table({{title, TextTable::kLeft, kCounterNameWidth},
                         number_column("client", 10),
                         number_column("per op", 10),
                         number_column("server", 10),
                         number_column("per op", 10)},
                        0, 1);
  const auto& [client, server] = *step.counters;
  std::string rows;
  for (const CounterInfo& counter : run.counter_info) {
    // With one thread, the worst worker's wait only repeats the sum.
    if (counter.name == "worst_run_queue_wait_ns" && step.threads == 1) continue;
    TextTable::Row cells = {terminal_text(counter.label)};
    for (const CounterTotals* end : {&client, &server}) {
      const std::optional<double> total = end->value(counter);
      const std::optional<double> per_op = end->value_per_op(counter);
      cells.push_back(total ? count_text(*total, counter) : "-");
      cells.push_back(per_op && *per_op > 0 ? count_text(*per_op, counter) : "");
    }
    if (client.value(counter) || server.value(counter)) {
      rows += table.line(cells);
    } else if (counter.is_metric() && !client.reason(counter).empty()) {
      rows += fmt::format("{:<{}}{}\n", cells.front(), kCounterNameWidth, terminal_text(client.reason(counter)));
    }
  }
  return rows.empty() ? rows : table.heading(style) + rows;
}

}  // namespace rackgauge::bench_text
