#include "counting/stat.h"

#include <cerrno>

#include "cli/commands.h"
#include "cli/cpu_options.h"
#include "runner/runner.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kStatExamples = R"(Examples:
  rackgauge stat -- make -j8
  rackgauge stat -M topdown,flops -- ./train
  rackgauge stat -a -M dram_bytes_per_s -I 1s
  rackgauge stat -e '{instructions,cycles}:u,sched:sched_switch' -p 4242 --duration 10

The command comes after --, and is what is counted unless a target is named. Results go to standard error, and
the exit status is the command's. Without a command, counting lasts for --duration, or until Ctrl-C.)";

// perf's -I is in milliseconds, where every other time of ours is in seconds.
Nanos parse_interval(std::string_view text) {
  if (text.size() > 1 && text.find_first_not_of("0123456789") == std::string::npos) {
    throw usage_error(fmt::format("{} would be milliseconds to perf and seconds to rackgauge", text),
                      fmt::format("write {0}ms or {0}s", text));
  }
  return parsers::time(kMillisecond, kLongestCount).parse(text);
}

void declare_stat(Options& options, cpu::StatPlan& plan) {
  options.group("What to count");
  options
      .add_many("--event", plan.event_lists, parsers::text("LIST"),
                "Events in perf's syntax (a few of the kernel's and the CPU's)")
      .with_letter('e');
  options.add_lists("--metric", plan.metrics, parsers::text(""), "Metrics, or groups of them").with_letter('M');
  options.mark_common({"--event", "--metric"});
  add_table_options(options, plan.sources);
  add_subject_options(options, plan.subject);
  options
      .add("--interval", plan.interval, Parser<Nanos>{"TIME", parse_interval},
           "Also show what each interval of this length gained, such as 100ms")
      .with_letter('I');
  add_system_file_options(options, plan.sources.files);
}

void complete_stat(cpu::StatPlan& plan, Options& options, Files& /*files*/) {
  protect_tables(plan.sources, options);
  check_subject_options(options, "count");
  plan.keep_intervals = options.given("--json");
}

void count(const cpu::StatPlan& plan, StatResult& result, Runner& runner) {
  std::optional<cpu::Child> child;
  if (!plan.subject.command.empty()) child.emplace(plan.subject.command, runner.files().take_standard_output());
  set_up_process();
  cpu::run_stat(plan, child ? &*child : nullptr, result, runner, [&] {
    // A lost terminal does not cut the JSON short. A pipe's reader that leaves ends a run which has no set length.
    const int error = runner.text_console().write_error();
    return error == 0 || (plan.keep_intervals && (error != EPIPE || plan.subject.duration));
  });
}

}  // namespace

Command stat_command() {
  return make_command<cpu::StatPlan, StatResult>(
      {.info = {.name = "stat",
                .summary = "Count events and metrics for a command, a process, a cgroup or the machine",
                .examples = kStatExamples,
                .runs_a_program = true,
                .prints_to_standard_error = true},
       .declare = declare_stat,
       .complete = complete_stat,
       .run = count,
       .print = print,
       .exit_status = [](const StatResult& result) { return exit_status_after(result.program, result.status); }});
}

}  // namespace rackgauge::cli
