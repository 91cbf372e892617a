// The command agent, and its clients trace pytorch and trace list.
#include "agent/agent.h"

#include <unistd.h>

#include "agent/limits.h"
#include "agent/traces/pytorch.h"
#include "base/environment.h"
#include "base/safe_text.h"
#include "check/node/job.h"
#include "cli/agent/options.h"
#include "cli/commands.h"
#include "cpu/metrics/metric.h"
#include "runner/command_line.h"
#include "runner/runner.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kAgentExamples = R"(Examples:
  rackgauge agent --once                              print one sample, and the state of each source
  rackgauge agent --listen :9100                      replace node_exporter
  rackgauge agent --interval 100ms --record run.jsonl --cgroup 'system.slice/*slurmstepd.scope/*'
  rackgauge agent --config /etc/rackgauge/agent.toml  keys are named like the options, and options override them)";

constexpr uint64_t kLongestQueue = 1'000'000;

struct AgentPlan : agent::Plan {
  std::string config_file;
  bool once = false;
};

Parser<Nanos> period_parser() { return parsers::time(agent::limits::kShortestPeriod, agent::limits::kLongestPeriod); }

agent::Scheduled parse_source_period(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '=');
  if (parts.size() != 2) throw usage_error(fmt::format("'{}' is not SOURCE=TIME", text), "write it like sensors=10s");
  return {parse_source(parts[0]), period_parser().parse(parts[1])};
}

std::string parse_cgroup_pattern(std::string_view text) {
  constexpr std::string_view kMount = "/sys/fs/cgroup/";
  return std::string(text.substr(text.starts_with(kMount) ? kMount.size() : 0));
}

std::string parse_rootfs(std::string_view text) {
  const std::string folder = std::filesystem::canonical(parsers::folder().parse(text));
  return folder == "/" ? "" : folder;
}

HostAndPort parse_listen_address(std::string_view typed) {
  std::string text(typed);
  if (to_lower(text) == "off") return {};
  // ":9100" is how Prometheus's users say "everywhere".
  if (text.starts_with(':') && std::ranges::count(text, ':') == 1) text.insert(0, "[::]");
  if (text.find_first_not_of("0123456789") == std::string::npos) text.insert(0, "localhost:");
  return parsers::host_and_port(0).parse(text);
}

uint64_t parse_history_size(std::string_view text) {
  const uint64_t bytes = parse_size(text);
  if (bytes > agent::limits::kLargestHistory || (bytes != 0 && bytes < 64 * kKiB))
    throw usage_error(fmt::format("{} is out of range", text), "give a size of 64K to 1G, or 0 for none");
  return bytes;
}

std::string parse_check_waiver(std::string_view text) {
  node::Waiver::parse(text);
  return std::string(text);
}

void declare_agent_check(Options& options, sources::CheckSettings& check) {
  options.group("Checks");
  options.add_switch("--check", check.is_on, "Run 'rackgauge check' each minute, and export its findings");
  options.add("--check-baseline", check.baseline_file, parsers::text("FILE"), "The check's --baseline").input();
  options.add_lists("--check-waive", check.waivers, {"", parse_check_waiver}, "The check's --waive; may repeat")
      .placeholder = "CODE[:SUBJECT]";
  options.add("--check-kernel-log", check.kernel_log_file, parsers::text("FILE"), "The check's --kernel-log").input();
  options.add("--check-timeout", check.timeout, parsers::time(100 * kMillisecond, kHour), "The check's --timeout");
}

// Each check opens it afresh, so a pipe would not do.
void require_readable_file(const std::string& name) {
  constexpr const char* kHint = "name a file that the agent's user can read";
  if (access(name.c_str(), R_OK) != 0) throw errno_error(fmt::format("cannot read '{}'", terminal_text(name)), kHint);
  if (!std::filesystem::is_regular_file(name))
    throw Error(fmt::format("'{}' is not a regular file", terminal_text(name)), kHint);
}

bool asks_for_source(const AgentPlan& plan, std::string_view name) {
  const sources::SourceInfo* const source = parse_source(name);
  return std::ranges::count(plan.only, source) > 0 ||
         std::ranges::count(plan.periods, source, &agent::Scheduled::source) > 0;
}

void complete_agent_check(AgentPlan& plan, const Options& options) {
  sources::CheckSettings& check = plan.settings.check;
  check.is_on |= asks_for_source(plan, "check");
  for (const char* option : {"--check-baseline", "--check-waive", "--check-kernel-log", "--check-timeout"}) {
    if (options.given(option) && !check.is_on)
      throw usage_error(fmt::format("{} is given, but the checks are off", option), "add --check");
  }
  if (!check.kernel_log_file.empty())
    naming_usage("--check-kernel-log", [&] { require_readable_file(check.kernel_log_file); });
  if (check.baseline_file.empty()) return;
  naming_usage("--check-baseline", [&] {
    require_readable_file(check.baseline_file);
    node::read_baseline(check.baseline_file);
  });
}

void declare_agent(Options& options, AgentPlan& plan) {
  options.group("Sampling");
  options.add("--config", plan.config_file, parsers::text("FILE"), "Read settings from this TOML file").input();
  options.add_switch("--once", plan.once, "Print one sample, and exit");
  options.add("--interval", plan.interval, period_parser(),
              "How often to read the sources; slow sources are read less often");
  options.add_many("--period", plan.periods, {"SOURCE=TIME", parse_source_period},
                   "How often to read one source; may repeat");
  options.add_lists("--only", plan.only, {"", parse_source}, "Read only these sources");
  options.add_lists("--without", plan.without, {"", parse_source}, "Do not read these sources");
  options.add_many("--cgroup", plan.settings.cgroups, {"PATTERN", parse_cgroup_pattern},
                   "Watch these cgroups (*), and count the -M metrics for each; may repeat");
  options
      .add_lists("--metric", plan.settings.metrics, parsers::text(""),
                 "Keep PMU counters open for these metrics or groups, such as general (none)")
      .with_letter('M');
  options
      .add("--kernel-log", plan.settings.kernel_log, parsers::text("FILE"), "Follow this log file instead of /dev/kmsg")
      .input();
  options.add_many("--textfile-dir", plan.settings.textfile_folders, parsers::text("DIR"),
                   "Export the series in DIR/*.prom; may repeat (/var/lib/prometheus/node-exporter)");
  options.add_many("--without-mount", plan.settings.without_mounts, parsers::text("PATTERN"),
                   "Leave out the filesystems mounted at or below these paths; may repeat");
  declare_job_options(options, plan.settings.jobs);
  options.group("Output");
  options.add("--listen", plan.listen, Parser<HostAndPort>{"ADDRESS:PORT", parse_listen_address},
              "Serve /metrics here; ':9100' is all addresses, and 'off' is none (127.0.0.1:18610)");
  options.add("--json", plan.json_file, parsers::text("FILE"),
              "Write a JSON line per sample (a document with --once); '-' is standard output");
  declare_recording(options, plan.recording);
  declare_otlp(options, plan.otlp);
  options.add("--queue", plan.queue_length, parsers::count(1, kLongestQueue),
              "How many samples may be queued for the recording or the collector");
  options.add("--history", plan.history_bytes, Parser<uint64_t>{"SIZE", parse_history_size},
              "Memory for 'rackgauge history' (1 KiB for each series, at least 512 KiB)");
  options.mark_common({"--config", "--once", "--interval", "--listen", "--record"});
  declare_agent_check(options, plan.settings.check);
  options.group("Traces");
  options.add("--socket", plan.socket, parsers::text("PATH"),
              "The control socket, or 'off' (/run/rackgauge/agent.sock)");
  options.add("--kineto-dir", plan.kineto_folder, parsers::folder(),
              "Also answer PyTorch jobs that have this KINETO_IPC_SOCKET_DIR (the agent's own)");
  options.add_switch("--no-kineto", plan.kineto, "Do not answer PyTorch jobs");
  options.add("--dyno-port", plan.dynolog_port, parsers::count(0, UINT16_MAX),
              "Serve dynolog's RPC, which has no authentication; dyno calls 1778 (off)");
  options.add("--dyno-listen", plan.dynolog_listen, Parser<HostAndPort>{"ADDRESS", parse_listen_address},
              "The address for --dyno-port (loopback)");
  add_system_file_options(options, plan.settings.files);
  options.add("--rootfs", plan.settings.rootfs, Parser<std::string>{"DIR", parse_rootfs},
              "In a container: where the host's / is mounted");
}

void complete_agent(AgentPlan& plan, Options& options, Files& /*files*/) {
  // --once ignores a config file's outputs, so that the file can be tried beside the running agent.
  for (const char* output : {"--record", "--otlp"}) options.refuse_together("--once", output, "use --json FILE");
  const bool json_was_typed = options.given("--json");
  read_config_file(options, "--config", "agent");
  // The daemon streams its --json itself, so the runner must not write a document there.
  if (!plan.once || !json_was_typed) options["--json"].typed.clear();

  cpu::check_metric_names(plan.settings.metrics, plan.settings.files);
  // The CPU's counters are held only for a user who asks for them, or for the moment that --once takes.
  const bool asks_for_counters = plan.once || asks_for_source(plan, "pmu");
  if (plan.settings.metrics.empty() && asks_for_counters) plan.settings.metrics = {"general"};
  complete_agent_check(plan, options);
  if (plan.once) return;

  complete_recording(plan.recording, options);
  complete_otlp(plan.otlp, options);
  const bool records = !plan.recording.file.empty() || !plan.json_file.empty();
  if (plan.recording.dynolog_keys && !records)
    throw usage_error("--dynolog-keys needs JSON output", "add --json - or --record FILE");
  plan.listen_is_required = options.given("--listen") || (!records && plan.otlp.url.empty());
  plan.socket_is_required = options.given("--socket");
  if (!plan.socket_is_required) plan.socket = agent::usual_socket_path();
  if (to_lower(plan.socket) == "off") plan.socket.clear();
  options.refuse_together("--kineto-dir", "--no-kineto", "choose one");
  if (plan.kineto_folder.empty()) plan.kineto_folder = environment("KINETO_IPC_SOCKET_DIR");
  if (options.given("--dyno-listen") && !plan.dynolog_port)
    throw usage_error("--dyno-listen has no port", "add --dyno-port 1778");
}

constexpr const char* kTracePytorchExamples = R"(Examples:
  KINETO_USE_DAEMON=1 python train.py &
  rackgauge trace pytorch --pid $! --duration 2s
  rackgauge trace pytorch --job 4711 --iterations 3 --processes 1 -o /tmp/steps.json

The command waits for the trace files, and exits with status 1 unless every chosen process wrote one. Only root
can trace another user's processes.)";

void declare_selection(Options& options, agent::PytorchPlan& plan) {
  options.group("Processes");
  options
      .add_lists("--pid", plan.selection.pids, {"", parsers::count(1, INT32_MAX).parse},
                 "Trace these processes and their descendants (all of yours)")
      .with_letter('p');
  options.add("--job", plan.selection.job, parsers::count(0, INT64_MAX), "Trace the processes of this Slurm job")
      .placeholder = "ID";
  options.add("--socket", plan.socket, parsers::text("PATH"), "The agent's control socket");
}

void declare_pytorch_trace(Options& options, agent::PytorchPlan& plan) {
  declare_selection(options, plan);
  options.group("Trace");
  options.add("--duration", plan.duration, parsers::time(kMillisecond, kDay), "Trace for this long");
  options.add("--iterations", plan.iterations, parsers::count(1, INT32_MAX),
              "Trace this many optimizer steps instead of --duration");
  options.add("--warmup", plan.warmup, parsers::time(0, kDay), "Warm up the profiler for this many whole seconds")
      .with_default("Kineto's 5s");
  options.add("--processes", plan.selection.limit, parsers::count(1, INT32_MAX), "Trace at most this many processes")
      .with_default("");
  options
      .add("--output", plan.output, Parser<std::string>{"FILE", agent::kineto_output_path},
           "A directory, or a .json name to which each process adds its pid; below /tmp or the job's "
           "KINETO_ONDEMAND_TRACE_DIR (/tmp)")
      .with_letter('o');
  options.add("--timeout", plan.timeout, parsers::time(kMillisecond, kDay), "Give up after this long")
      .with_default("two minutes more than the trace");
  options.add_switch("--record-shapes", plan.record_shapes, "Record the shapes of inputs");
  options.add_switch("--profile-memory", plan.profile_memory, "Record memory allocations");
  options.add_switch("--with-stacks", plan.with_stacks, "With Python's stacks");
  options.add_switch("--with-flops", plan.with_flops, "Record estimates of FLOPs");
  options.add_switch("--with-modules", plan.with_modules, "Record the module hierarchy");
}

}  // namespace

void add_agent_commands(std::vector<Command>& commands) {
  // The daemon leaves the result empty: only --once has one.
  commands.push_back(make_command<AgentPlan, AgentSample>(
      {.info = {.name = "agent",
                .summary = "Monitor this node: serve /metrics, record samples, and relay trace requests",
                .examples = kAgentExamples,
                .is_listing = true},
       .declare = declare_agent,
       .complete = complete_agent,
       .run =
           [](const AgentPlan& plan, AgentSample& result, Runner& runner) {
             if (plan.once) return agent::sample_once(plan, result);
             if (agent::run_agent(plan, runner)) result.status = Status::kInterrupted;
           },
       .print = print}));
  commands.push_back(history_command());
  commands.push_back(make_command<agent::PytorchPlan, TracePytorchResult>(
      {.info = {"trace pytorch", "Profile a running PyTorch job, through the agent", kTracePytorchExamples},
       .declare = declare_pytorch_trace,
       .complete =
           [](agent::PytorchPlan& plan, Options& options, Files&) {
             options.refuse_together("--duration", "--iterations", "choose one");
             if (plan.output.empty()) plan.output = agent::kineto_output_path("/tmp");
           },
       .run = [](const auto& plan, auto& result, Runner& runner) { agent::trace_pytorch(plan, result, runner); },
       .print = print}));
  commands.push_back(trace_rgp_command());
  commands.push_back(make_command<agent::PytorchPlan, TraceListResult>(
      {.info = {"trace list", "List the PyTorch processes that you can trace"},
       .declare = declare_selection,
       .run =
           [](const agent::PytorchPlan& plan, TraceListResult& result, Runner&) {
             const std::vector<agent::Process> processes = agent::Client(plan.socket).processes(plan.selection);
             result.processes.assign(processes.begin(), processes.end());
           },
       .print = print}));
}

}  // namespace rackgauge::cli
