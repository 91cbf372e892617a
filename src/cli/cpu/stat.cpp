#include "cpu/count/stat.h"

#include <cerrno>

#include "base/text.h"
#include "bench/limits.h"
#include "cli/cpu/shared.h"
#include "runner/process_setup.h"
#include "view/text/cpu/json.h"
#include "view/text/cpu/stat_text.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kStatExamples = R"(Examples:
  rackgauge stat -- make -j8
  rackgauge stat -M topdown,flops -- ./train
  rackgauge stat -a -M dram_bytes_per_s -I 1s
  rackgauge stat -e '{instructions,cycles}:u,sched:sched_switch' -p 4242 --duration 10

The command comes after --, and is what is counted unless a target is named. Results go to standard error, and
the exit status is the command's. Without a command, counting lasts for --duration, or until Ctrl-C.)";

constexpr const char* kDefaultEvents = "task-clock,context-switches,cpu-migrations,page-faults";
constexpr std::array kDefaultMetrics = {"cpus_used", "ipc", "branch_miss_ratio"};
constexpr Nanos kShortestInterval = kMillisecond;

std::vector<pid_t> tasks_from(const Arguments& arguments, const std::string& flag) {
  const auto parse = [](const std::string& list) {
    std::vector<pid_t> tasks;
    for (const std::string_view number : split(list, ','))
      tasks.push_back(static_cast<pid_t>(parse_count_within(number, 1, INT32_MAX)));
    return tasks;
  };
  return arguments.get(flag, parse).value_or(std::vector<pid_t>());
}

// perf's -I is in milliseconds, where every other time of ours is in seconds.
Nanos parse_interval(const std::string& text) {
  const bool bare = !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
  if (bare && text.size() > 1) {
    throw usage_error(fmt::format("{} would be milliseconds to perf and seconds to rackgauge", text),
                      fmt::format("write {0}ms or {0}s", text));
  }
  return parse_time_within(text, kShortestInterval, limits::kMaxDuration);
}

cpu::StatPlan plan_from(const Arguments& arguments) {
  for (const char* task : {"--pid", "--tid"}) {
    for (const char* other : {"--all-cpus", "--cpus", "--cgroup"})
      refuse_together(arguments, task, other, "count either tasks or CPUs");
  }
  refuse_together(arguments, "--pid", "--tid", "give one of them");
  refuse_together(arguments, "--duration", kProgram, "counting lasts as long as the command");
  const auto given = [&](const char* name) { return arguments.has(name); };
  if (std::ranges::none_of(std::array{kProgram, "--pid", "--tid", "--all-cpus", "--cpus", "--cgroup"}, given)) {
    throw usage_error("there is nothing to count", "give a command after --, or a target such as -a or -p PID");
  }
  const auto parse_duration = [](const std::string& text) {
    return parse_time_within(text, limits::kMinDuration, limits::kMaxDuration);
  };
  return {arguments.get("--interval", parse_interval), arguments.get("--duration", parse_duration),
          tasks_from(arguments, given("--pid") ? "--pid" : "--tid"), given("--json")};
}

cpu::Target target_from(const Arguments& arguments, const cpu::StatPlan& plan, const std::optional<cpu::Child>& child,
                        const SystemFiles& files) {
  const CpuList cpus = arguments.get("--cpus", parse_cpu_list).value_or(CpuList());
  if (arguments.has("--cgroup")) return cpu::Target::cgroup(*arguments.text("--cgroup"), cpus, files);
  if (arguments.has("--cpus") || arguments.has("--all-cpus")) return cpu::Target::on_cpus(cpus, files);
  if (arguments.has("--pid")) return cpu::Target::processes(plan.watched, files);
  return arguments.has("--tid") ? cpu::Target::threads(plan.watched, files) : cpu::Target::command(child->pid());
}

// The CPU's own events under the names that everybody knows, so that they share their counters with the metrics.
std::vector<cpu::EventGroup> usual_hardware_events(const cpu::Catalog& catalog, cpu::Literals& literals) {
  const auto own = [&](const char* metric, const char* name) {
    const cpu::MetricEntry& entry = catalog.builtin().metrics.find(metric)->second;
    cpu::Event event = cpu::Formula(entry.formula, entry, catalog, literals).inputs().front();
    event.name = name;
    return event;
  };
  return {{own("cycles", "cycles"), own("instructions", "instructions")},
          {own("branches", "branches"), own("branch_misses", "branch-misses")}};
}

cpu::Meter meter_from(const Arguments& arguments, const cpu::Target& target, const cpu::Catalog& catalog) {
  const bool by_default = !arguments.has("--event") && !arguments.has("--metric");
  cpu::Literals literals(catalog);
  literals.set("#core_wide", target.is_core_wide(catalog.files()) ? 1 : 0);
  std::vector<cpu::EventGroup> events;
  std::vector<cpu::Metric> metrics;
  std::vector<cpu::Problem> problems = catalog.loaded().problems;
  looking_up(catalog, arguments, [&] {
    for (const std::string& list :
         by_default ? std::vector<std::string>{kDefaultEvents} : arguments.all("--event", std::identity())) {
      std::ranges::move(catalog.get_list(list), std::back_inserter(events));
    }
    metrics = cpu::Metrics(catalog, literals)
                  .select(by_default ? std::vector<std::string>(kDefaultMetrics.begin(), kDefaultMetrics.end())
                                     : names_from(arguments, "--metric"),
                          problems);
  });
  warn_about_tables(catalog, arguments, problems);
  if (by_default) std::ranges::move(usual_hardware_events(catalog, literals), std::back_inserter(events));
  return {std::move(events), std::move(metrics), target, catalog};
}

ExitStatus count(const Arguments& arguments, const std::optional<OutputFile>& json) {
  cpu::StatPlan plan = plan_from(arguments);
  cpu::StatResult result{.command = arguments.all(kProgram, std::identity())};
  std::optional<cpu::Child> child;
  if (!result.command.empty()) child.emplace(result.command, json && json->is_standard_output());
  set_up_process();

  const cpu::Catalog catalog(sources_from(arguments));
  const cpu::Target target = target_from(arguments, plan, child, catalog.files());
  result.target = target.description;
  plan.counts_the_command = target.starts_at_exec;
  cpu::Meter meter = meter_from(arguments, target, catalog);
  Console console(STDERR_FILENO);
  cpu::run_stat(meter, child ? &*child : nullptr, plan, catalog.files(), result, [&](const cpu::Interval& interval) {
    // A lost terminal does not cut the JSON short. A pipe's reader that leaves ends a run which has no set length.
    return console.print(interval_text(interval)) || (json && (errno != EPIPE || plan.duration));
  });

  if (result.failure) {
    console.print_error(*result.failure);
  } else {
    console.print(stat_text(result, console.style()));
  }
  if (json) json->write(to_json(result, catalog, HostInfo::read(catalog.files())));
  // Results that were lost must not pass for success.
  if (!json && (!result.exit_info || result.exit_info->status == 0)) console.check_written();
  if (result.exit_info) return static_cast<ExitStatus>(result.exit_info->status);
  return result.interrupted ? kExitInterrupted : kExitDone;
}

}  // namespace

OldCommand stat_command() {
  const OptionGroup what = {
      "What to count",
      {{"--event", "LIST", "Events in perf's syntax (a few of the kernel's and the CPU's)", true, 'e'},
       {"--metric", "LIST", "Metrics, or groups of them", true, 'M'},
       tables_option(),
       cpuid_option()}};
  const OptionGroup where = {"Target",
                             {{"--pid", "LIST", "These processes, and whatever they start", false, 'p'},
                              {"--tid", "LIST", "These threads", false, 't'},
                              {"--cgroup", "NAME", "This cgroup, and those below it", false, 'G'},
                              {"--cpus", "LIST", "Whatever runs on these CPUs", false, 'C'},
                              {"--all-cpus", "", "The whole machine", false, 'a'}}};
  const OptionGroup when = {
      "Time",
      {{"--interval", "TIME", "Also show what each interval of this length gained, such as 100ms", false, 'I'},
       {"--duration", "TIME", "Stop after this long, if there is no command"}}};
  return {"stat",
          "Count events and metrics for a command, a process, a cgroup or the machine",
          {what, where, when, json_options(), system_file_options()},
          kStatExamples,
          [](const Arguments& arguments) {
            reserve_standard_descriptors();
            return with_json(arguments, "stat", {"counts", "metrics"}, count);
          },
          true};
}

}  // namespace rackgauge::cli
