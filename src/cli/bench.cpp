#include "bench/plan_options.h"
#include "bench/run.h"
#include "cli/commands.h"
#include "cpu/metrics/metric.h"
#include "runner/runner.h"
#include "view/csv/csv.h"
#include "view/html/report.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kBenchExamples = R"(Examples:
  rackgauge bench --sweep auto
      The curve and knee of shared memory, against a peer that it starts.
  rackgauge bench node7 --token-file token --op send --size 64K --threads 4 --sweep auto
      The same over TCP, against 'rackgauge serve' on node7.
  rackgauge bench node7 --token-file token --transport urma --device udma0 --ctp --op write --sweep auto
      The same over UnifiedBus.
  rackgauge bench node7 --transport verbs --peer perftest --op write --size 64K --sweep auto
      The same over InfiniBand or RoCE, against a stock 'ib_write_bw' on node7.
  rackgauge bench --transport tcp --qps 20k --arrival poisson --require 'p99<200us' --json run.json
      One rate, with a verdict in the exit status.
  rackgauge bench --transport tcp --slo p99=500us
      The highest rate that keeps a limit.

Sizes are like 64, 4K, 1MiB; rates like 50000, 50k, 1.5M; times like 2 (seconds), 100ms, 50us.)";

struct BenchRequest {
  Plan plan;
  SystemFiles files;
};

void declare_bench(Options& options, BenchRequest& request) {
  add_plan_options(options, request.plan);
  add_transport_options(options, request.plan.workload.tuning);
  add_system_file_options(options, request.files);
}

void complete_bench(BenchRequest& request, Options& options, Files& /*files*/) {
  Plan& plan = request.plan;
  complete_from_options(plan, options);
  options.refuse_together("--bw-only", "--hlog", "a log of response times needs timestamps");
  plan.keeps_interval_histograms = options.given("--hlog");
  if (!options.given("--metric")) return;
  const std::vector<std::string_view> metrics = split(plan.workload.metrics, ',');
  cpu::check_metric_names(std::vector<std::string>(metrics.begin(), metrics.end()), request.files);
}

}  // namespace

Command bench_command() {
  return make_command<BenchRequest, BenchResult>(
      {.info = {"bench", "Load a link, and measure its bandwidth and latency", kBenchExamples},
       .declare = declare_bench,
       .complete = complete_bench,
       .run = [](const BenchRequest& request, BenchResult& result,
                 Runner& runner) { run_bench(Machine(request.files), request.plan, result, runner); },
       .print = print,
       .outputs = {
           {"--csv", "A row for each step", FileKind::csv("bench"), write_csv},
           {"--hlog", "Response times as an HdrHistogram interval log", FileKind::interval_log(), write_interval_log},
           {"--html", "One page with the verdict and charts, as 'report' writes it", FileKind::html(),
            [](const BenchResult& result, const Sink& sink) { sink(html::report_of_bench(result)); }}}});
}

}  // namespace rackgauge::cli
