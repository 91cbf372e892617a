#include "view/csv/bench.h"

#include <array>

#include "bench/result_json.h"
#include "bench/run.h"
#include "cli/bench_plan.h"
#include "cli/common_options.h"
#include "cli/tuning_options.h"
#include "runner/console.h"
#include "view/csv/interval_log.h"
#include "view/html/report.h"
#include "view/text/bench/explanations.h"
#include "view/text/bench/progress_bar.h"
#include "view/text/bench/summary.h"
#include "view/text/bench/table.h"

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
class LiveView final : public RunObserver {
 public:
  LiveView(Console& table, Console& messages, bool keep_log)
      : table_(table), messages_(messages), keep_log_(keep_log) {}

  void connected(const RunResult& run) override { table_.print(table_heading(run, table_.style())); }

  void progressed(const RunResult& run, const StepRequest& request, std::optional<double> done) override {
    if (!messages_.is_terminal()) return;
    const std::string bar = progress_bar(run, request, done);
    bar_width_ = std::max(bar_width_, bar.size());
    messages_.print_if_ready(fmt::format("\r{:<{}}", bar, bar_width_));
  }

  void step_finished(const RunResult& run, std::span<const Interval> intervals) override {
    erase_bar();
    table_.print(table_row(run.steps.size(), run.steps.back(), table_.style()));
    if (keep_log_) log_.add_step(run.steps.size(), run.steps.back(), intervals);
  }

  void step_cut_short(const RunResult& run, std::span<const Interval> intervals) override {
    if (keep_log_) log_.add_step(run.steps.size() + 1, *run.unfinished_step, intervals);
  }

  // Two wider than the bar, for the ^C that a terminal echoes after it.
  void erase_bar() {
    if (bar_width_ > 0) messages_.print(fmt::format("\r{:{}}\r", "", std::exchange(bar_width_, 0) + 2));
  }

  const IntervalLog& log() const { return log_; }

 private:
  Console& table_;
  Console& messages_;
  bool keep_log_;
  IntervalLog log_{unix_ns()};
  size_t bar_width_ = 0;
};

// Returns whether all were written. One that fails does not cost the others.
bool write_outputs(const Outputs& outputs, const RunResult& run, const IntervalLog& log, Console& messages) {
  bool all_written = true;
  const auto write = [&](const std::optional<OutputFile>& file, const auto& make_content) {
    try {
      if (file) file->write(make_content());
    } catch (const Error& error) {
      messages.print_error(error);
      all_written = false;
    }
  };
  write(outputs.json, [&] { return to_json(run); });
  write(outputs.csv, [&] { return to_csv(run); });
  write(outputs.hlog, [&] { return std::string_view(log.text()); });
  write(outputs.html, [&] { return html::report_of_bench(to_json(run)); });
  return all_written;
}

ExitStatus execute_bench(const Arguments& arguments) {
  const Machine machine(system_files_from(arguments));
  const Plan plan = plan_from(arguments, machine.topology);
  refuse_together(arguments, "--bw-only", "--hlog", "--hlog needs the timestamps that --bw-only leaves out");
  const Outputs outputs(arguments);

  Console messages(STDERR_FILENO);
  Console table(outputs.take_standard_output ? STDERR_FILENO : STDOUT_FILENO);
  LiveView view(table, messages, outputs.hlog.has_value());
  const RunResult result = run_bench(machine, plan, view);
  view.erase_bar();
  table.print(run_summary(result, table.style()));
  const bool all_written = write_outputs(outputs, result, view.log(), messages);
  messages.print(explain_misses(result));

  if (result.failure) throw Error(result.failure->error);
  table.check_written();
  if (!all_written) return kExitFailed;
  return exit_status_of(result.verdict.judgement.outcome);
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
