#include <fmt/chrono.h>

#include "agent/limits.h"
#include "base/safe_text.h"
#include "cli/common_options.h"
#include "cli/rgp/common.h"
#include "view/text/agent/history.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kTracePytorchExamples = R"(Examples:
  KINETO_USE_DAEMON=1 python train.py &
  rackgauge trace pytorch --pid $! --duration 2s
  rackgauge trace pytorch --job 4711 --iterations 3 --processes 1 -o /tmp/steps.json

It waits for the files, and exits with 1 unless every process that was asked wrote one. Only root can trace
another user's processes.)";

constexpr Nanos kUsualDuration = 500 * kMillisecond;
constexpr Nanos kUsualTimeToSpare = 2 * kMinute;

constexpr auto kSwitches = std::to_array<Named<const char*>>({{"--record-shapes", "PROFILE_REPORT_INPUT_SHAPES"},
                                                              {"--profile-memory", "PROFILE_PROFILE_MEMORY"},
                                                              {"--with-stacks", "PROFILE_WITH_STACK"},
                                                              {"--with-flops", "PROFILE_WITH_FLOPS"},
                                                              {"--with-modules", "PROFILE_WITH_MODULES"}});

OptionGroup selection_options() {
  return {"Processes",
          {{"--pid", "LIST", "These, and those that they started (all of yours)", true, 'p'},
           {"--job", "ID", "Those of this Slurm job"},
           {"--socket", "PATH", "The agent's control socket"},
           json_option()}};
}

uint64_t parse_positive(std::string_view text) { return parse_count_within(text, 1, INT32_MAX); }

agent::Selection selection_from(const Arguments& arguments) {
  agent::Selection selection{
      .job = arguments.get("--job", [](std::string_view text) { return parse_count_within(text, 0, INT64_MAX); })};
  arguments.all("--pid", [&](const std::string& list) {
    for (const std::string_view pid : split(list, ','))
      selection.pids.insert(static_cast<int64_t>(parse_positive(pid)));
    return true;
  });
  return selection;
}

// The path becomes a line of Kineto's config, where these characters have a meaning.
std::string parse_output(const std::string& name) {
  std::filesystem::path path = std::filesystem::absolute(name).lexically_normal();
  if (std::filesystem::is_directory(path))
    path /= fmt::format("pytorch_{:%Y%m%d_%H%M%S}.json", fmt::localtime(unix_ns() / kSecond));
  const std::string text = path.string();
  if (terminal_text(text) != text || text.find_first_of("=#\"\\") != std::string::npos ||
      text.find("..") != std::string::npos)
    throw usage_error(fmt::format("Kineto cannot take the path '{}'", terminal_text(text)),
                      "leave out = # \" \\ and ..");
  if (text.find(".json") + std::string_view(".json").size() != text.size())
    throw usage_error("the name must end in .json, and have that nowhere else", "each process puts its pid before it");
  return text;
}

agent::PytorchPlan plan_from(const Arguments& arguments) {
  refuse_together(arguments, "--duration", "--iterations", "choose one");
  const auto time = [&](const char* flag, Nanos shortest) {
    return arguments.get(flag, [&](std::string_view text) { return parse_time_within(text, shortest, kDay); });
  };
  agent::PytorchPlan plan{
      .selection = selection_from(arguments),
      .output = arguments.has("--output") ? *arguments.get("--output", parse_output) : parse_output("/tmp"),
      .duration = time("--duration", kMillisecond).value_or(kUsualDuration),
      .iterations = arguments.get("--iterations", parse_positive).value_or(0),
      .warmup = time("--warmup", 0)};
  plan.selection.limit = arguments.get("--processes", parse_positive).value_or(SIZE_MAX);
  plan.timeout = time("--timeout", kMillisecond).value_or(plan.duration + plan.warmup.value_or(0) + kUsualTimeToSpare);
  for (const auto& [flag, key] : kSwitches) {
    if (arguments.has(std::string(flag))) plan.switches.emplace_back(key);
  }
  return plan;
}

void add_process(JsonWriter& json, const agent::Process& process) {
  json.add_known("pid", process.pid);
  json.add("own_pid", process.own_pid);
  json.add("uid", process.uid);
  json.add_known("job", process.job);
}

// Its -o is written by the jobs, not by us.
Session session_from(const Arguments& arguments) {
  Arguments json;
  if (arguments.has("--json")) json.add("--json", *arguments.text("--json"));
  return {json, {}};
}

ExitStatus trace(const Arguments& arguments) {
  const agent::PytorchPlan plan = plan_from(arguments);
  const agent::Client client(arguments.text("--socket").value_or(""));
  Session session = session_from(arguments);
  return session.run("rackgauge.trace-pytorch/1", [&](JsonWriter& json) {
    std::vector<agent::TraceOutcome> outcomes;
    std::exception_ptr failure;
    try {
      trace_pytorch(
          client, plan, [&](const std::string& line) { session.warn(line + '\n'); }, outcomes);
    } catch (const Error&) {
      failure = std::current_exception();
    }
    session.print(outcome_lines(outcomes, session.style()));
    json.open_array("traces");
    for (const agent::TraceOutcome& outcome : outcomes) {
      json.open_row();
      add_process(json, outcome.process);
      json.add_known("trace_id", outcome.trace_id);
      json.add_known("file", outcome.file);
      json.add_known("size_bytes", outcome.bytes);
      json.add_known(outcome.file.empty() ? "reason" : "note", outcome.note);
      json.close();
    }
    if (failure) std::rethrow_exception(failure);
    return std::ranges::count(outcomes, "", &agent::TraceOutcome::file) == 0 ? kExitDone : kExitFailed;
  });
}

ExitStatus list(const Arguments& arguments) {
  const agent::Selection selection = selection_from(arguments);
  Session session = session_from(arguments);
  return session.run("rackgauge.trace-list/1", [&](JsonWriter& json) {
    json.open_array("processes");
    const std::vector<agent::Process> processes =
        agent::Client(arguments.text("--socket").value_or("")).processes(selection);
    session.print(process_table(processes, session.style()));
    for (const agent::Process& process : processes) {
      json.open_row();
      add_process(json, process);
      json.add_known("trace_id", process.trace_id);
      json.add_known("waiting_id", process.waiting_id);
      json.add("state", process.state);
      json.close();
    }
    return kExitDone;
  });
}

}  // namespace

OldCommand trace_pytorch_command() {
  const OptionGroup what = {"Trace",
                            {{"--duration", "TIME", "Trace for this long (500ms)"},
                             {"--iterations", "N", "Or for this many optimizer steps"},
                             {"--warmup", "TIME", "Whole seconds that the profiler runs first (Kineto's 5s)"},
                             {"--processes", "N", "Ask at most this many"},
                             {"--output", "FILE",
                              "A name ending in .json, to which each adds its pid, or a folder; below /tmp or the "
                              "job's KINETO_ONDEMAND_TRACE_DIR (/tmp)",
                              false, 'o'},
                             {"--timeout", "TIME", "Give up after this long (two minutes more than the trace)"},
                             {"--record-shapes", "", "With the shapes of inputs"},
                             {"--profile-memory", "", "With allocations"},
                             {"--with-stacks", "", "With Python's stacks"},
                             {"--with-flops", "", "With estimates of FLOPs"},
                             {"--with-modules", "", "With the module hierarchy"}}};
  return {"trace pytorch",
          "Profile a running PyTorch job, through the agent",
          {selection_options(), what},
          kTracePytorchExamples,
          trace};
}

OldCommand trace_list_command() {
  return {"trace list", "List the PyTorch processes that you can trace", {selection_options()}, "", list};
}

}  // namespace rackgauge::cli
