#include "agent/agent.h"

#include <fmt/chrono.h>

#include <csignal>
#include <filesystem>

#include "agent/client.h"
#include "agent/limits.h"
#include "agent/outputs/round_json.h"
#include "base/environment.h"
#include "base/safe_text.h"
#include "cli/agent/config_file.h"
#include "cli/cpu/metric_names.h"
#include "cli/cpu/shared.h"
#include "view/text/agent/history.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kAgentExamples = R"(Examples:
  rackgauge agent --once                              one sample, and what each source can read
  rackgauge agent --listen :9100                      in place of node_exporter
  rackgauge agent --interval 100ms --record run.jsonl --cgroup 'system.slice/slurmstepd.scope/job_*'
  rackgauge agent --config /etc/rackgauge/agent.toml  the same names as the flags, which win over it)";

constexpr uint16_t kMetricsPort = 18610;
constexpr size_t kUsualQueue = 600;
constexpr uint64_t kLongestQueue = 1'000'000;

std::vector<OptionGroup> options() {
  return {
      {"Sampling",
       {{"--config", "FILE", "Settings in TOML"},
        {"--once", "", "Print one sample, and exit"},
        {"--interval", "TIME", "How often the sources are read (1s); some slow ones less often"},
        {"--period", "SOURCE=TIME", "How often one is read; may repeat", true},
        {"--only", "LIST", "Read only these sources", true},
        {"--without", "LIST", "Leave these out", true},
        {"--cgroup", "PATTERN", "Watch these cgroups (*), and count the metrics of -M for them; may repeat", true},
        {"--metric", "LIST", "Hold the CPU's counters for these metrics or groups, such as general (none)", true,
         'M'}}},
      {"Output",
       {{"--listen", "ADDRESS:PORT", "Serve /metrics here; ':9100' is everywhere, and 'off' nowhere (127.0.0.1:18610)"},
        {"--json", "FILE", "A line of JSON for each sample, or with --once a document; '-' is standard output"},
        {"--record", "FILE", "Add those lines to this file"},
        {"--dynolog-keys", "", "Add dynolog's keys to the JSON"},
        {"--otlp", "URL", "Post each sample to this OpenTelemetry collector"},
        {"--otlp-header", "NAME=VALUE", "Send this with it; may repeat", true},
        {"--queue", "N", "Samples that may wait for the recording or the collector (600)"},
        {"--history", "SIZE", "Memory for 'rackgauge history' (1 KiB for each series, at least 512 KiB)"}}},
      {"Traces",
       {{"--socket", "PATH", "The control socket, or 'off' (/run/rackgauge/agent.sock)"},
        {"--kineto-dir", "DIR", "Also answer PyTorch jobs that have this KINETO_IPC_SOCKET_DIR (that variable)"},
        {"--no-kineto", "", "Answer no PyTorch job"},
        {"--dyno-port", "N", "Serve dynolog's RPC, which has no authentication; dyno calls 1778 (off)"},
        {"--dyno-listen", "ADDRESS", "Where (loopback)"}}},
      system_file_options()};
}

Nanos parse_period(std::string_view text) {
  return parse_time_within(text, agent::limits::kShortestPeriod, agent::limits::kLongestPeriod);
}

std::vector<const sources::SourceInfo*> sources_from(const Arguments& arguments, const std::string& flag) {
  Arguments each;
  for (const std::string& name : names_from(arguments, flag)) each.add(flag, name);
  return each.all(flag, [](const std::string& name) { return &find_named(sources::all_sources(), name); });
}

std::vector<agent::Scheduled> schedule_from(const Arguments& arguments) {
  const Nanos interval = arguments.get("--interval", parse_period).value_or(kSecond);
  const std::vector<agent::Scheduled> periods = arguments.all("--period", [](const std::string& text) {
    const std::vector<std::string_view> parts = split(text, '=');
    if (parts.size() != 2) throw usage_error(fmt::format("'{}' is not SOURCE=TIME", text), "write it like sensors=10s");
    return agent::Scheduled{&find_named(sources::all_sources(), parts[0]), parse_period(parts[1])};
  });
  const auto only = sources_from(arguments, "--only");
  const auto without = sources_from(arguments, "--without");
  std::vector<agent::Scheduled> schedule;
  for (const sources::SourceInfo& source : sources::all_sources()) {
    if ((!only.empty() && std::ranges::count(only, &source) == 0) || std::ranges::count(without, &source) > 0) continue;
    const auto chosen = std::ranges::find(periods, &source, &agent::Scheduled::source);
    // A multiple of the interval, so that it needs no wake-up of its own.
    const Nanos usual = interval * std::max<Nanos>(1, (source.least_period + interval - 1) / interval);
    schedule.push_back({&source, chosen == periods.end() ? usual : chosen->period});
  }
  if (schedule.empty()) throw usage_error("no source is left", "shorten --without");
  return schedule;
}

// The CPU's counters are held only for a user who asks for them, or for the moment that --once takes.
bool asks_for_counters(const Arguments& arguments) {
  const auto is_pmu = [](std::string_view setting) { return to_lower(split(setting, '=').front()) == "pmu"; };
  return arguments.has("--once") || std::ranges::any_of(names_from(arguments, "--only"), is_pmu) ||
         std::ranges::any_of(arguments.all("--period", std::identity()), is_pmu);
}

sources::Settings settings_from(const Arguments& arguments) {
  sources::Settings settings{.files = system_files_from(arguments),
                             .cgroups = arguments.all("--cgroup", std::identity())};
  for (std::string& pattern : settings.cgroups) {
    constexpr std::string_view kMount = "/sys/fs/cgroup/";
    if (pattern.starts_with(kMount)) pattern.erase(0, kMount.size());
  }
  if (asks_for_counters(arguments)) settings.metrics = {"general"};
  if (arguments.has("--metric")) settings.metrics = checked_metrics(arguments);
  return settings;
}

bool is_off(const Arguments& arguments, const std::string& flag) {
  return to_lower(arguments.text(flag).value_or("")) == "off";
}

std::vector<Address> addresses_from(const Arguments& arguments, const std::string& flag, uint16_t usual_port) {
  std::string text = arguments.text(flag).value_or("localhost");
  // ":9100" is how Prometheus's users say "everywhere".
  if (text.starts_with(':') && std::ranges::count(text, ':') == 1) text.insert(0, "[::]");
  if (text.find_first_not_of("0123456789") == std::string::npos) text.insert(0, "localhost:");
  Arguments whole;
  whole.add(flag, text);
  const HostAndPort given = host_and_port_from(whole, flag, 0);
  const auto resolve = [&](const std::string& host) {
    return Address::resolve(host, given.port.value_or(usual_port), Deadline::after(agent::limits::kPatience));
  };
  if (given.host == "localhost") return {resolve("127.0.0.1").front(), resolve("::1").front()};
  const bool has_ipv6 = Fd(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)).valid();
  return resolve(given.host == "::" && !has_ipv6 ? "0.0.0.0" : given.host);
}

std::string parse_header(const std::string& text) {
  const size_t mark = text.find_first_of("=:");
  if (mark == 0 || mark == std::string::npos || terminal_text(text) != text)
    throw usage_error("it is not NAME=VALUE on one line", "write it like 'Authorization=Bearer abc'");
  return fmt::format("{}: {}", trim(text.substr(0, mark)), trim(text.substr(mark + 1)));
}

// Neither need exist yet.
bool is_same_output(const std::string& one, const std::string& other) {
  namespace fs = std::filesystem;
  if (one == "-" || other == "-") return one == other;
  std::error_code error;
  const auto resolved = [&](const std::string& name) { return fs::weakly_canonical(fs::absolute(name, error), error); };
  return one == other || fs::equivalent(one, other, error) || (resolved(one) == resolved(other) && !error);
}

// A file's label is "record", unless there are two: then that of --json is "json".
std::vector<agent::RecordingPlan> recordings_from(const Arguments& arguments) {
  std::vector<agent::RecordingPlan> recordings;
  for (const char* flag : {"--record", "--json"}) {
    const std::optional<std::string> file = arguments.text(flag);
    if (!file || (!recordings.empty() && is_same_output(recordings.front().file, *file))) continue;
    const char* const label = !recordings.empty() && recordings.front().file != "-" ? "json" : "record";
    recordings.push_back({*file == "-" ? "stdout" : label, *file});
  }
  return recordings;
}

void add_outputs(const Arguments& arguments, agent::Plan& plan) {
  plan.recordings = recordings_from(arguments);
  plan.otlp_url = arguments.text("--otlp").value_or("");
  plan.otlp_headers = arguments.all("--otlp-header", parse_header);
  if (plan.dynolog_keys && plan.recordings.empty())
    throw usage_error("--dynolog-keys adds to JSON lines", "add --json - or --record FILE");
  plan.queue_rounds =
      arguments.get("--queue", [](std::string_view text) { return parse_count_within(text, 1, kLongestQueue); })
          .value_or(kUsualQueue);
  plan.history_bytes = arguments.get("--history", [](std::string_view text) {
    const uint64_t bytes = parse_size(text);
    if (bytes > agent::limits::kLargestHistory || (bytes != 0 && bytes < 64 * kKiB))
      throw usage_error(fmt::format("{} is out of range", text), "give a size of 64K to 1G, or 0 for none");
    return bytes;
  });
  if (is_off(arguments, "--listen")) return;
  plan.metrics = {addresses_from(arguments, "--listen", kMetricsPort),
                  arguments.has("--listen") || (plan.recordings.empty() && plan.otlp_url.empty())};
}

void add_traces(const Arguments& arguments, agent::Plan& plan) {
  refuse_together(arguments, "--kineto-dir", "--no-kineto", "choose one");
  if (!is_off(arguments, "--socket"))
    plan.socket = {arguments.text("--socket").value_or(agent::usual_socket_path()), arguments.has("--socket")};
  plan.kineto = !arguments.has("--no-kineto");
  plan.kineto_folder = arguments.get("--kineto-dir", parse_folder).value_or(environment("KINETO_IPC_SOCKET_DIR"));
  if (const auto port =
          arguments.get("--dyno-port", [](std::string_view text) { return parse_count_within(text, 0, UINT16_MAX); })) {
    plan.dynolog = addresses_from(arguments, "--dyno-listen", *port);
  } else if (arguments.has("--dyno-listen")) {
    throw usage_error("--dyno-listen has no port", "add --dyno-port 1778");
  }
}

ExitStatus print_once(const Arguments& arguments, const agent::Plan& plan) {
  const std::optional<OutputFile> json = output_from(arguments, "--json", FileKind::json("agent"));
  if (json && arguments.has("--config") && json->is_same_as(*arguments.text("--config")))
    throw usage_error("--json would replace the config file", "write it somewhere else");
  const std::array<agent::Round, 2> rounds = agent::sample_once(plan);
  const auto document = [&] {
    const HostInfo host = HostInfo::read(plan.settings.files);
    agent::DynologKeys keys;
    if (plan.dynolog_keys) agent::json_line(rounds[0], host, &keys);
    return agent::json_document(rounds[1], host, plan.dynolog_keys ? &keys : nullptr);
  };
  return show(json, [&](Style style) { return agent::sample_table(rounds[1], style); }, document, {});
}

ExitStatus execute_agent(const Arguments& given) {
  const Arguments arguments = with_config_file(given, options());
  agent::Plan plan{.settings = settings_from(arguments),
                   .schedule = schedule_from(arguments),
                   .dynolog_keys = arguments.has("--dynolog-keys")};
  // A config file's outputs are left alone, so that it can be tried beside the running agent.
  for (const char* flag : {"--record", "--otlp"}) refuse_together(given, "--once", flag, "use --json FILE");
  if (arguments.has("--once")) return print_once(given, plan);
  add_outputs(arguments, plan);
  add_traces(arguments, plan);
  const int signal = agent::run_agent(plan, [messages = Console(STDERR_FILENO)](const std::string& line) {
    messages.print_if_ready(fmt::format("{:%FT%TZ} {}\n", fmt::gmtime(unix_ns() / kSecond), line));
  });
  return signal == SIGTERM ? kExitDone : kExitInterrupted;
}

}  // namespace

OldCommand agent_command() {
  return {"agent", "Watch this node: serve /metrics, record, and pass on requests for traces", options(),
          kAgentExamples, execute_agent};
}

}  // namespace rackgauge::cli
