#include "view/csv/bench.h"

#include <array>

#include "base/json/codec.h"
#include "base/version.h"
#include "bench/run.h"
#include "cli/bench_plan.h"
#include "cli/common_options.h"
#include "cli/tuning_options.h"
#include "runner/console.h"
#include "view/html/report.h"
#include "view/text/bench.h"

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

// The files that were asked for, each known to be writable.
struct Outputs {
  explicit Outputs(const Arguments& arguments)
      : json(output_from(arguments, "--json", FileKind::json("bench"))),
        csv(output_from(arguments, "--csv", FileKind::csv("bench"))),
        hlog(output_from(arguments, "--hlog", FileKind::interval_log())),
        html(output_from(arguments, "--html", FileKind::html())) {
    const std::array<std::pair<std::string, const std::optional<OutputFile>*>, 4> all = {
        {{"--json", &json}, {"--csv", &csv}, {"--hlog", &hlog}, {"--html", &html}}};
    for (const auto& [flag, file] : all) {
      if (!*file) continue;
      for (const std::string other : {"--json", "--csv", "--hlog", "--html", "--token-file"}) {
        if (other != flag && arguments.has(other) && (*file)->is_same_as(*arguments.text(other))) {
          throw usage_error(fmt::format("{} and {} name the same file", flag, other), "give each its own");
        }
      }
      take_standard_output |= (*file)->is_standard_output();
    }
  }

  std::optional<OutputFile> json;
  std::optional<OutputFile> csv;
  std::optional<OutputFile> hlog;
  std::optional<OutputFile> html;
  bool take_standard_output = false;
};

// Shows rows as steps finish, with a progress bar beneath them on a terminal.
class LiveView final : public Observer {
 public:
  LiveView(const BenchResult& result, Console& table, Console& messages)
      : result_(result),
        messages_(messages),
        terminal_{.print = [&](std::string_view text) { table.print(text); },
                  .style = table.style(),
                  .warn = [&](std::string_view text) { messages.print(text); },
                  .result_is_final = false} {}

  void progress(std::string_view what, std::optional<double> done) override {
    constexpr size_t kBarWidth = 24;
    if (!messages_.is_terminal()) return;
    const std::string filled(static_cast<size_t>(done.value_or(0) * kBarWidth), '#');
    const std::string bar = fmt::format("[{:.<{}}] {:>3.0f}% of {}", filled, kBarWidth, 100 * done.value_or(0), what);
    bar_width_ = std::max(bar_width_, bar.size());
    messages_.print_if_ready(fmt::format("\r{:<{}}", bar, bar_width_));
  }

  void result_grew() override {
    // Two wider than the bar, for the ^C that a terminal echoes after it.
    if (bar_width_ > 0) messages_.print(fmt::format("\r{:{}}\r", "", std::exchange(bar_width_, 0) + 2));
    print(result_, terminal_);
  }

  void finish() {
    terminal_.result_is_final = true;
    result_grew();
  }

 private:
  const BenchResult& result_;
  Console& messages_;
  Terminal terminal_;
  size_t bar_width_ = 0;
};

// Returns whether all were written. One that fails does not cost the others.
bool write_outputs(const Outputs& outputs, const BenchResult& run, Console& messages) {
  bool all_written = true;
  const auto write = [&](const std::optional<OutputFile>& file, const std::function<void(const Sink&)>& view) {
    try {
      if (file) file->write_pieces(view);
    } catch (const Error& error) {
      messages.print_error(error);
      all_written = false;
    }
  };
  write(outputs.json, [&](const Sink& sink) { write_json(run, JsonLayout::kIndented, sink); });
  write(outputs.csv, [&](const Sink& sink) { write_csv(run, sink); });
  write(outputs.hlog, [&](const Sink& sink) { write_interval_log(run, sink); });
  write(outputs.html, [&](const Sink& sink) { sink(html::report_of_bench(run)); });
  return all_written;
}

ExitStatus execute_bench(const Arguments& arguments) {
  const Machine machine(system_files_from(arguments));
  Plan plan = plan_from(arguments, machine.topology);
  refuse_together(arguments, "--bw-only", "--hlog", "--hlog needs the timestamps that --bw-only leaves out");
  const Outputs outputs(arguments);
  plan.keeps_interval_histograms = outputs.hlog.has_value();

  Console messages(STDERR_FILENO);
  Console table(outputs.take_standard_output ? STDERR_FILENO : STDOUT_FILENO);
  BenchResult result{
      {.schema = schema_of(BenchResult::kName), .version = std::string(kVersionText), .command = plan.command}};
  LiveView view(result, table, messages);
  run_bench(machine, plan, result, view);
  view.finish();
  const bool all_written = write_outputs(outputs, result, messages);

  if (result.error) {
    throw Error(result.error->message, result.error->hint,
                result.status == Status::kInterrupted ? ErrorKind::kInterrupted : ErrorKind::kFailed);
  }
  table.check_written();
  if (!all_written) return kExitFailed;
  return exit_status_of(result.outcome);
}

}  // namespace

OldCommand bench_command() {
  std::vector<OptionGroup> groups = plan_options();
  groups.push_back({"Output ('-' is standard output; the table then goes to standard error)",
                    {{"--json", "FILE", "The whole result"},
                     {"--csv", "FILE", "A row for each step"},
                     {"--hlog", "FILE", "Response times as an HdrHistogram interval log"},
                     {"--html", "FILE", "One page with the verdict and charts, as 'report' writes it"}}});
  std::ranges::copy(tuning_options(), std::back_inserter(groups));
  groups.push_back(system_file_options());
  return {"bench", "Load a link, and measure its bandwidth and latency", groups, kBenchExamples, execute_bench};
}

}  // namespace rackgauge::cli
