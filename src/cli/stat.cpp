#include "counting/stat.h"

#include <cerrno>
#include <ctime>

#include "cli/commands.h"
#include "cli/cpu_options.h"
#include "runner/runner.h"
#include "runner/text_file.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kStatExamples = R"(Examples:
  rackgauge stat make -j8
  rackgauge stat -r 10 -M topdown,flops ./train
  rackgauge stat -a -M dram_bytes_per_s -I 1000
  rackgauge stat -aA -x, -o counts.csv sleep 1
  rackgauge stat -e '{instructions,cycles}:u,sched:sched_switch' -p 4242 --duration 10

The options are those of perf stat. The command is counted, unless -p, -t, -G, -C or -a names a target. Results go
to standard error, and the exit status is the command's. Without a command, counting lasts for --duration, or until
Ctrl-C.)";

constexpr uint64_t kMostStatRuns = 10'000;

constexpr auto kPerfStatFlags = std::to_array<ForeignFlag>({
    {.spellings = "--cpu", .same_as = "--cpus"},
    {.spellings = "--interval-print", .same_as = "--interval"},
    {.spellings = "--metrics", .same_as = "--metric"},
    {"-j --json-output", "--json FILE writes the whole result, with '-' for standard output"},
    {"--topdown --td-level", "use -M topdown, or -M topdown2 for the second level"},
    {"--per-core --per-die --per-socket --per-node --per-cache --per-cluster",
     "-A gives each CPU's counts, and -C LIST the sum of some CPUs"},
    {"--per-thread -i --no-inherit", "-t TID counts one thread, without its new threads and children"},
    {"--all-user --all-kernel", "add :u or :k to the events, as in -e '{cycles,instructions}:u'"},
    {"-g --group", "put the events in braces, as in -e '{cycles,instructions}'"},
    {"-D --delay", "-I shows the start apart from the rest; or start the command first, and count it with -p"},
    {"--pre --post -S --sync", "run rackgauge in a loop with --json, and give the directory to 'rackgauge compare'"},
    {"--table", "--json has each run's figures"},
    {"--log-fd", "use -o /dev/fd/N"},
    {"--no-big-num", "-x SEP prints plain numbers"},
    {"-v --verbose", "'rackgauge events NAME' shows an encoding, and the notes under the counts say what failed"},
    {"--metric-only --summary", "the table has the metrics and the totals, and so has --json"},
    {"--for-each-cgroup", "-G counts one cgroup, and 'rackgauge agent -M NAME --cgroup PATTERN' counts many"},
});

struct StatCommand : cpu::StatPlan {
  std::string output_name;
  bool append = false;
  bool big_numbers = false;  // Accepted for perf's sake; the table always groups digits.
  bool detailed = false;     // Unused: complete_stat() counts how often -d was given.
  std::shared_ptr<TextFile> output;
};

// perf's times are in milliseconds, where every other time of ours is in seconds. A single digit stays seconds,
// which is what a script that gives one has always got.
Nanos parse_perf_time(std::string_view text) {
  const bool is_bare = text.size() > 1 && text.find_first_not_of("0123456789") == std::string::npos;
  return parsers::time(kMillisecond, kLongestCount).parse(fmt::format("{}{}", text, is_bare ? "ms" : ""));
}

std::string parse_separator(std::string_view text) {
  if (text == "\\t" || text == "\t") return "\t";
  if (text.empty() || text != terminal_text(text))
    throw usage_error("the separator is empty, or has a control character",
                      "give a separator such as , or ';' or '\\t'");
  return std::string(text);
}

void declare_stat(Options& options, StatCommand& plan) {
  const Parser<Nanos> perf_time{"TIME", parse_perf_time};
  options.group("What to count");
  options
      .add_many("--event", plan.event_lists, parsers::text("LIST"),
                "Events in perf's syntax (a few common kernel and CPU events)")
      .with_letter('e');
  options.add_lists("--metric", plan.metrics, parsers::text(""), "Metrics, or groups of them").with_letter('M');
  options
      .add_switch("--detailed", plan.detailed,
                  "Add data cache events; -dd also adds TLB events, and -ddd prefetch events")
      .with_letter('d')
      .repeats = true;
  options.add_switch("--null", plan.counts_nothing, "Open no counter, and only measure the time").with_letter('n');
  options.mark_common({"--event", "--metric"});
  add_table_options(options, plan.sources);
  add_subject_options(options, plan.subject);
  options
      .add("--interval", plan.interval, perf_time,
           "Also print the counts of each interval, like 100 (milliseconds) or 2s")
      .with_letter('I');
  options.add("--interval-count", plan.most_intervals, parsers::count(1, UINT32_MAX), "Stop after this many intervals");
  options.add("--timeout", plan.timeout, perf_time, "Stop after this long, and send the command SIGTERM");
  options
      .add("--repeat", plan.repeat, parsers::count(1, kMostStatRuns),
           "Run the command this many times, and report the means")
      .with_letter('r');
  options.group("Text");
  options.add_switch("--no-aggr", plan.by_cpu, "Print each CPU's counts separately").with_letter('A');
  options
      .add("--field-separator", plan.field_separator, Parser<std::string>{"SEP", parse_separator},
           "Print perf's CSV fields, with this separator")
      .with_letter('x');
  options.add("--output", plan.output_name, parsers::text("FILE"), "Print to this file instead of standard error")
      .with_letter('o');
  options.add_switch("--append", plan.append, "Append to the -o file instead of replacing it");
  options.add_switch("--big-num", plan.big_numbers, "Group digits, as the table always does").with_letter('B');
  add_system_file_options(options, plan.sources.files);
}

void check_stat_options(const Options& options) {
  const auto require = [&](const char* option, bool has_it, const char* what, const char* hint) {
    if (options.given(option) && !has_it) throw usage_error(fmt::format("{} needs {}", option, what), hint);
  };
  check_subject_options(options, "count");
  const bool on_cpus = options.given("--all-cpus") || options.given("--cpus") || options.given("--cgroup");
  require("--no-aggr", on_cpus, "CPUs to count on", "add -a, or -C LIST");
  require("--append", options.given("--output"), "a file", "add -o FILE");
  require("--interval-count", options.given("--interval"), "intervals", "add -I 1000");
  options.refuse_together("--interval-count", kProgram, "use --timeout to end a command");
  options.refuse_together("--timeout", "--duration", "give one of them");
  for (const char* counted : {"--event", "--metric", "--detailed"})
    options.refuse_together("--null", counted, "give one of them");
}

void complete_stat(StatCommand& plan, Options& options, Files& files) {
  protect_tables(plan.sources, options);
  check_stat_options(options);
  if (plan.repeat > 1 && plan.subject.command.empty())
    throw usage_error("--repeat needs a command", "add one, such as 'sleep 1'");
  if (plan.repeat > 1)
    options.refuse_together("--repeat", "--interval",
                            "means are taken over whole runs; give only one of the two options");
  if (plan.subject.command.empty() && plan.timeout) plan.subject.duration = std::exchange(plan.timeout, std::nullopt);
  plan.detail = options["--detailed"].typed.size();
  plan.keep_intervals = options.given("--json");
  if (options.given("--output"))
    plan.output = std::make_shared<TextFile>(files, "--output", plan.output_name, FileKind::csv("stat"), plan.append);
}

// The first line of perf's file. FileKind recognises a file of counts by it.
std::string started_line() {
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> date{};
  return fmt::format("# started on {}\n", ctime_r(&now, date.data()));
}

// The file is first touched when there are counts to print, so a run that fails before counting leaves it as it was.
void print_to_file(TextFile& file, Terminal& terminal) {
  terminal.style = {};
  terminal.print = [&file, &terminal, heading = started_line()](std::string_view text) mutable {
    if (!heading.empty()) file.write(std::exchange(heading, {}));
    file.write(text);
    if (terminal.result_is_final) file.check_written();
  };
}

bool has_reader(const StatCommand& plan, const Runner& runner) {
  if (plan.output) return !plan.output->has_failed();
  // A lost terminal does not cut the JSON short. A pipe's reader that leaves ends a run which has no set length.
  const int error = runner.text_console().write_error();
  return error == 0 || (plan.keep_intervals && (error != EPIPE || plan.subject.duration));
}

void count(const StatCommand& plan, StatResult& result, Runner& runner) {
  const cpu::Inheritance inheritance;
  set_up_process();
  const bool json_takes_output =
      runner.files().take_standard_output() && !(plan.output && plan.output->is_standard_output());
  if (plan.output) print_to_file(*plan.output, runner.terminal());
  cpu::run_stat(plan, result, runner,
                {.make_child = [&] { return cpu::Child(plan.subject.command, json_takes_output, &inheritance); },
                 .has_reader = [&] { return has_reader(plan, runner); }});
}

ExitStatus stat_exit_status(const StatResult& result) {
  const ExitStatus status =
      result.command_failed() || !result.program ? exit_status_after(result.program, result.status) : kExitDone;
  // Runs that were asked for and never made are no success, though the last one was.
  if (status == kExitDone && result.runs.size() < result.repeat) return exit_status_after(std::nullopt, result.status);
  return status;
}

}  // namespace

Command stat_command() {
  return make_command<StatCommand, StatResult>(
      {.info = {.name = "stat",
                .summary = "Count events and metrics for a command, a process, a cgroup or the machine",
                .examples = kStatExamples,
                .runs_a_program = true,
                .prints_to_standard_error = true,
                .foreign_flags = kPerfStatFlags},
       .declare = declare_stat,
       .complete = complete_stat,
       .run = count,
       .print = print,
       .exit_status = stat_exit_status});
}

}  // namespace rackgauge::cli
