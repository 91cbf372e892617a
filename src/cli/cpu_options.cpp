#include "cli/cpu_options.h"

namespace rackgauge::cli {

void add_cpuid_option(Options& options, cpu::CatalogSources& sources) {
  options.add("--cpuid", sources.id, Parser<cpu::CpuId>{"ID", cpu::CpuId::parse},
              "Assume this CPU: AuthenticAMD-26-2-1, or an Arm MIDR such as 0x410fd4f0");
}

void add_table_options(Options& options, cpu::CatalogSources& sources) {
  add_cpuid_option(options, sources);
  options.add("--tables", sources.tables, parsers::folder(),
              "Add perf's events and metrics, from a copy of Linux's tools/perf/pmu-events/arch");
}

void protect_tables(const cpu::CatalogSources& sources, const Options& options) {
  if (!options.given("--json") || !sources.tables) return;
  const std::filesystem::path file = options["--json"].typed.front();
  std::error_code ignored;
  const std::filesystem::path relative = std::filesystem::relative(file, *sources.tables, ignored);
  if (std::filesystem::is_regular_file(file, ignored) && !relative.empty() && *relative.begin() != ".." &&
      (relative.has_parent_path() || relative == "mapfile.csv"))
    throw usage_error("--json would replace a file of --tables", "write it somewhere else");
}

void add_subject_options(Options& options, cpu::Subject& subject) {
  const Parser<std::vector<pid_t>> tasks = parsers::list(Parser<pid_t>{
      "", [](std::string_view text) { return static_cast<pid_t>(parsers::count(1, INT32_MAX).parse(text)); }});
  options.group("Target");
  options.add("--pid", subject.pids, tasks, "Measure these processes, and their new threads and children")
      .with_letter('p');
  options.add("--tid", subject.tids, tasks, "Measure these threads").with_letter('t');
  options.add("--cgroup", subject.cgroup, parsers::text("NAME"), "Measure this cgroup, and the cgroups below it")
      .with_letter('G');
  options
      .add("--cpus", subject.cpus, Parser<CpuList>{"LIST", parse_cpu_list},
           "Measure everything that runs on these CPUs")
      .with_letter('C');
  options.add_switch("--all-cpus", subject.all_cpus, "Measure the whole machine").with_letter('a');
  options.mark_common({"--pid", "--all-cpus"});
  options.group("Time");
  options.add("--duration", subject.duration, parsers::time(kMillisecond, kLongestCount),
              "Stop after this long, if there is no command");
  options.add_many(kProgram, subject.command, parsers::text(""), "");
}

void check_subject_options(const Options& options, std::string_view verb) {
  bool has_target = options.given(kProgram);
  for (const char* task : {"--pid", "--tid"}) {
    for (const char* place : {"--all-cpus", "--cpus", "--cgroup"}) {
      options.refuse_together(task, place, fmt::format("{} either tasks or CPUs", verb));
      has_target |= options.given(task) || options.given(place);
    }
  }
  options.refuse_together("--pid", "--tid", "give one of them");
  options.refuse_together("--duration", kProgram, "the run lasts as long as the command");
  if (!has_target) {
    throw usage_error(fmt::format("there is nothing to {}", verb), "give a command, or a target such as -a or -p PID");
  }
}

ExitStatus exit_status_after(const std::optional<CountedCommand>& program, Status status) {
  if (program) return static_cast<ExitStatus>(program->exit_status.value_or(kExitFailed));
  if (status == Status::kInterrupted) return kExitInterrupted;
  return status == Status::kOk ? kExitDone : kExitFailed;
}

}  // namespace rackgauge::cli
