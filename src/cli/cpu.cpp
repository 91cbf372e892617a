// The commands cpu, events, metrics and stat.
#include <cerrno>

#include "base/units.h"
#include "cli/commands.h"
#include "counting/stat.h"
#include "runner/runner.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kCpuExamples = R"(Examples:
  rackgauge cpu
  rackgauge cpu --cpuid AuthenticAMD-26-58-0 --json -)";

constexpr const char* kEventsExamples = R"(Examples:
  rackgauge events
  rackgauge events ex_ret_instr:u cpu/event=0x1a0,umask=0x1e/ r00c0 --cpuid AuthenticAMD-26-2-1
  rackgauge events --tables linux/tools/perf/pmu-events/arch)";

constexpr const char* kMetricsExamples = R"(Examples:
  rackgauge metrics
  rackgauge metrics topdown --cpuid AuthenticAMD-26-2-1
  rackgauge metrics mips --set instructions=6G --set duration_time=2)";

constexpr const char* kStatExamples = R"(Examples:
  rackgauge stat -- make -j8
  rackgauge stat -M topdown,flops -- ./train
  rackgauge stat -a -M dram_bytes_per_s -I 1s
  rackgauge stat -e '{instructions,cycles}:u,sched:sched_switch' -p 4242 --duration 10

The command comes after --, and is what is counted unless a target is named. Results go to standard error, and
the exit status is the command's. Without a command, counting lasts for --duration, or until Ctrl-C.)";

constexpr Nanos kLongestCount = 90 * kDay;

void add_cpuid_option(Options& options, cpu::CatalogSources& sources) {
  options.add("--cpuid", sources.id, Parser<cpu::CpuId>{"ID", cpu::CpuId::parse},
              "Take the CPU to be this: AuthenticAMD-26-2-1, or an Arm MIDR such as 0x410fd4f0");
}

void add_table_options(Options& options, cpu::CatalogSources& sources) {
  add_cpuid_option(options, sources);
  options.add("--tables", sources.tables, parsers::folder(),
              "Add perf's events and metrics, from a copy of Linux's tools/perf/pmu-events/arch");
}

// --tables names a whole tree of inputs, which Files cannot check one by one.
template <typename Plan>
void protect_tables(Plan& plan, Options& options, Files& /*files*/) {
  if (!options.given("--json") || !plan.sources.tables) return;
  const std::filesystem::path file = options["--json"].typed.front();
  std::error_code ignored;
  const std::filesystem::path relative = std::filesystem::relative(file, *plan.sources.tables, ignored);
  if (std::filesystem::is_regular_file(file, ignored) && !relative.empty() && *relative.begin() != ".." &&
      (relative.has_parent_path() || relative == "mapfile.csv"))
    throw usage_error("--json would replace a file of --tables", "write it somewhere else");
}

std::pair<std::string, double> parse_given_count(std::string_view text) {
  // An event's own terms have equals signs too.
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos || equals == 0)
    throw usage_error(fmt::format("'{}' gives no count", terminal_text(text)), "write it like ex_ret_instr=1000000");
  const std::string name = to_lower(trim(text.substr(0, equals)));
  const std::string_view count = trim(text.substr(equals + 1));
  if (const double value = parse_number<double>(count).value_or(-1); std::isfinite(value) && value >= 0)
    return {name, value};
  return {name, name == cpu::kDurationTime ? to_seconds(parse_time(count)) : parse_rate(count)};
}

// perf's -I is in milliseconds, where every other time of ours is in seconds.
Nanos parse_interval(std::string_view text) {
  if (text.size() > 1 && text.find_first_not_of("0123456789") == std::string::npos) {
    throw usage_error(fmt::format("{} would be milliseconds to perf and seconds to rackgauge", text),
                      fmt::format("write {0}ms or {0}s", text));
  }
  return parsers::time(kMillisecond, kLongestCount).parse(text);
}

void declare_stat(Options& options, cpu::StatPlan& plan) {
  const Parser<std::vector<pid_t>> tasks = parsers::list(Parser<pid_t>{
      "", [](std::string_view text) { return static_cast<pid_t>(parsers::count(1, INT32_MAX).parse(text)); }});
  options.group("What to count");
  options
      .add_many("--event", plan.event_lists, parsers::text("LIST"),
                "Events in perf's syntax (a few of the kernel's and the CPU's)")
      .with_letter('e');
  options.add_lists("--metric", plan.metrics, parsers::text(""), "Metrics, or groups of them").with_letter('M');
  add_table_options(options, plan.sources);
  options.group("Target");
  options.add("--pid", plan.pids, tasks, "These processes, and whatever they start").with_letter('p');
  options.add("--tid", plan.tids, tasks, "These threads").with_letter('t');
  options.add("--cgroup", plan.cgroup, parsers::text("NAME"), "This cgroup, and those below it").with_letter('G');
  options.add("--cpus", plan.cpus, Parser<CpuList>{"LIST", parse_cpu_list}, "Whatever runs on these CPUs")
      .with_letter('C');
  options.add_switch("--all-cpus", plan.all_cpus, "The whole machine").with_letter('a');
  options.mark_common({"--event", "--metric", "--pid", "--all-cpus"});
  options.group("Time");
  options
      .add("--interval", plan.interval, Parser<Nanos>{"TIME", parse_interval},
           "Also show what each interval of this length gained, such as 100ms")
      .with_letter('I');
  options.add("--duration", plan.duration, parsers::time(kMillisecond, kLongestCount),
              "Stop after this long, if there is no command");
  options.add_many(kProgram, plan.command, parsers::text(""), "");
  add_system_file_options(options, plan.sources.files);
}

void complete_stat(cpu::StatPlan& plan, Options& options, Files& files) {
  protect_tables(plan, options, files);
  bool has_target = options.given(kProgram);
  for (const char* task : {"--pid", "--tid"}) {
    for (const char* place : {"--all-cpus", "--cpus", "--cgroup"}) {
      options.refuse_together(task, place, "count either tasks or CPUs");
      has_target |= options.given(task) || options.given(place);
    }
  }
  options.refuse_together("--pid", "--tid", "give one of them");
  options.refuse_together("--duration", kProgram, "counting lasts as long as the command");
  if (!has_target)
    throw usage_error("there is nothing to count", "give a command after --, or a target such as -a or -p PID");
  plan.keep_intervals = options.given("--json");
}

void count(const cpu::StatPlan& plan, StatResult& result, Runner& runner) {
  std::optional<cpu::Child> child;
  if (!plan.command.empty()) child.emplace(plan.command, runner.files().take_standard_output());
  set_up_process();
  cpu::run_stat(plan, child ? &*child : nullptr, result, runner, [&] {
    // A lost terminal does not cut the JSON short. A pipe's reader that leaves ends a run which has no set length.
    const int error = runner.text_console().write_error();
    return error == 0 || (plan.keep_intervals && (error != EPIPE || plan.duration));
  });
}

ExitStatus stat_exit_status(const StatResult& result) {
  if (result.program) return static_cast<ExitStatus>(result.program->exit_status.value_or(kExitFailed));
  if (result.status == Status::kInterrupted) return kExitInterrupted;
  return result.status == Status::kOk ? kExitDone : kExitFailed;
}

}  // namespace

void add_cpu_commands(std::vector<Command>& commands) {
  commands.push_back(make_command<cpu::CatalogSources, CpuResult>(
      {.info = {.name = "cpu",
                .summary = "Say which CPU this is, and which PMUs it has",
                .examples = kCpuExamples,
                .is_listing = true},
       .declare =
           [](Options& options, cpu::CatalogSources& plan) {
             options.group("CPU");
             add_cpuid_option(options, plan);
             add_system_file_options(options, plan.files);
           },
       .run = [](const cpu::CatalogSources& plan, CpuResult& result, Runner&) { cpu::identify(plan, result); },
       .print = print}));
  commands.push_back(make_command<cpu::ListingPlan, EventsResult>(
      {.info = {.name = "events",
                .summary = "List events, and show how each is encoded",
                .examples = kEventsExamples,
                .is_listing = true},
       .declare =
           [](Options& options, cpu::ListingPlan& plan) {
             options.group("Events");
             options.add_many("NAME", plan.names, parsers::text(""), "Events in perf's syntax (all of them)");
             add_table_options(options, plan.sources);
             add_system_file_options(options, plan.sources.files);
           },
       .complete = protect_tables,
       .run = [](const auto& plan, EventsResult& result, Runner& runner) { cpu::list_events(plan, result, runner); },
       .print = print}));
  commands.push_back(make_command<cpu::ListingPlan, MetricsResult>(
      {.info = {.name = "metrics",
                .summary = "List metrics and their formulas, or work them out from given counts",
                .examples = kMetricsExamples,
                .is_listing = true},
       .declare =
           [](Options& options, cpu::ListingPlan& plan) {
             options.group("Metrics");
             options.add_lists("NAME", plan.names, parsers::text(""),
                               "Metrics, or groups of them (all that the CPU can measure)");
             options.add_many("--set", plan.counts, {"EVENT=COUNT", parse_given_count},
                              "Work the formulas out with this count; also duration_time=SECONDS or #smt_on=1");
             add_table_options(options, plan.sources);
             add_system_file_options(options, plan.sources.files);
           },
       .complete = protect_tables,
       .run = [](const auto& plan, MetricsResult& result, Runner& runner) { cpu::list_metrics(plan, result, runner); },
       .print = print}));
  commands.push_back(make_command<cpu::StatPlan, StatResult>(
      {.info = {.name = "stat",
                .summary = "Count events and metrics for a command, a process, a cgroup or the machine",
                .examples = kStatExamples,
                .runs_a_program = true,
                .prints_to_standard_error = true},
       .declare = declare_stat,
       .complete = complete_stat,
       .run = count,
       .print = print,
       .exit_status = stat_exit_status}));
}

}  // namespace rackgauge::cli
