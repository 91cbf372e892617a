#include "base/units.h"
#include "cli/commands.h"
#include "cli/cpu_options.h"
#include "profile/job.h"
#include "runner/runner.h"
#include "view/stacks/stacks.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kProfileExamples = R"(Examples:
  rackgauge profile ./train
  rackgauge profile --off-cpu --folded waits.folded -p 4242 --duration 10
  rackgauge profile -e '{cycles,instructions}' --pprof train.pprof -- ./train
  rackgauge profile -a --duration 5 --json node.json && rackgauge report node.json -o node.html

The command is profiled, unless -p, -t, -G, -C or -a names a target. The table goes to standard error, and the exit
status is the command's. Without a command, sampling lasts for --duration, or until Ctrl-C.)";

constexpr auto kPerfRecordFlags = std::to_array<ForeignFlag>({
    {.spellings = "--cpu", .same_as = "--cpus"},
    {"-g --call-graph", "leave it out: every sample has its whole stack"},
    {"-o --output", "give --folded, --pprof or --json, and the file"},
});

void declare_profile(Options& options, profile::Plan& plan) {
  options.group("What to sample");
  options.add_switch("--off-cpu", plan.off_cpu, "Also find where threads were blocked, or waited for a CPU");
  options
      .add_many("--event", plan.event_lists, parsers::text("LIST"),
                "Sample the first event, and read the others with each sample (cycles, or else the CPU clock)")
      .with_letter('e');
  options.add("--freq", plan.frequency, parsers::count(1, 100'000), "Samples a second on each CPU (up to 3999)")
      .with_letter('F');
  options
      .add("--count", plan.period, parsers::count(1, INT64_MAX),
           "Take a sample once in this many events, instead of --freq")
      .with_letter('c');
  options.add("--stack-size", plan.stack_bytes, parsers::size(kKiB, 64 * kKiB),
              "How much of the stack each sample copies (64K, or what the buffers allow)");
  options.mark_common({"--off-cpu", "--event"});
  add_table_options(options, plan.sources);
  add_subject_options(options, plan.subject);
}

void complete_profile(profile::Plan& plan, Options& options, Files& /*files*/) {
  protect_tables(plan.sources, options);
  check_subject_options(options, "profile");
  options.refuse_together("--freq", "--count", "give one of them");
  options.refuse_together("--off-cpu", "--cpus", "a thread that leaves those CPUs may be running on another");
  plan.keeps_slices = options.given("--json");
}

void take_profile(const profile::Plan& plan, ProfileResult& result, Runner& runner) {
  std::optional<cpu::Child> child;
  if (!plan.subject.command.empty()) child.emplace(plan.subject.command, runner.files().take_standard_output());
  set_up_process();
  profile::run_profile(plan, child ? &*child : nullptr, result, runner);
}

}  // namespace

Command profile_command() {
  return make_command<profile::Plan, ProfileResult>(
      {.info = {.name = "profile",
                .summary = "Find where a command, a process, a cgroup or the machine runs and waits",
                .examples = kProfileExamples,
                .runs_a_program = true,
                .prints_to_standard_error = true,
                .foreign_flags = kPerfRecordFlags},
       .declare = declare_profile,
       .complete = complete_profile,
       .run = take_profile,
       .print = print,
       .outputs = {{"--folded", "Write folded stacks; with --off-cpu they show the time off the CPU",
                    FileKind::folded(), write_folded},
                   {"--pprof", "Write the stacks for pprof", FileKind::pprof(), write_pprof}},
       .exit_status = [](const ProfileResult& result) { return exit_status_after(result.program, result.status); }});
}

}  // namespace rackgauge::cli
