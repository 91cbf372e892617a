#include "bench/plan_options.h"
#include "bench/remote/ssh_server.h"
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
  rackgauge link node7 --ssh
      Start with 'rackgauge link HOST', which checks whether a link is healthy and needs no tuning.
  rackgauge bench node7 --ssh --op send --size 64K --sweep auto
      Measure latency at each load, over TCP. Find the peak (the highest rate) and the knee (the highest rate
      before latency rises steeply).
  rackgauge bench node7 --ssh --size 4K --rate 500Mbit/s --require 'p99<200us' --json run.json
      Offer one rate, and exit with status 3 if the limit is missed.
  rackgauge bench node7 --token-file token --size 64:64K --rate 50%
      Run each size at half of its peak rate, against 'rackgauge serve' on node7.
  rackgauge bench node7 --ssh --transport verbs --op write --size 64K --slo p99=50us
      Find the highest rate that meets a latency limit, over InfiniBand or RoCE. For UnifiedBus, use urma.
  rackgauge bench --sweep auto
      Without HOST, bench starts its own peer, and measures shared memory.

Write sizes like 64, 4K, 1MiB; rates like 50k, 1.5M, 10Gbit/s, 1GiB/s; times like 2 (seconds), 100ms, 50us.
A step is one measurement at one size and one rate. Defaults are shown in brackets.)";

struct BenchRequest {
  Plan plan;
  SystemFiles files;
};

void declare_bench(Options& options, BenchRequest& request) {
  add_plan_options(options, request.plan);
  add_system_file_options(options, request.files);
  add_transport_options(options, request.plan.workload.tuning);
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
       .run =
           [](const BenchRequest& request, BenchResult& result, Runner& runner) {
             const Machine machine(request.files);
             if (request.plan.peer.uses_ssh()) return run_bench_over_ssh(machine, request.plan, result, runner);
             run_bench(machine, request.plan, result, runner);
           },
       .print = print,
       .outputs = {
           {"--csv", "Write a CSV row for each step", FileKind::csv("bench"), write_csv},
           {"--hlog", "Write response times as an HdrHistogram interval log", FileKind::interval_log(),
            write_interval_log},
           {"--html", "Write an HTML page with the verdict and charts, as 'rackgauge report' does", FileKind::html(),
            [](const BenchResult& result, const Sink& sink) { sink(html::report_of_bench(result)); }}}});
}

}  // namespace rackgauge::cli
