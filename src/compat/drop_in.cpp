#include "compat/drop_in.h"

#include <sys/prctl.h>

#include "base/version.h"
#include "compat/adapter_fit.h"
#include "compat/translation.h"
#include "runner/runner.h"

namespace rackgauge::compat {
namespace {

constexpr std::array kCommands = {"write_bw",  "read_bw",  "send_bw",  "atomic_bw",
                                  "write_lat", "read_lat", "send_lat", "atomic_lat"};
constexpr std::string_view kPerftestPrefix = "ib_";
constexpr const char* kCommandList =
    "read_lat, write_lat, send_lat, atomic_lat, read_bw, write_bw, send_bw or atomic_bw";

Tool tool_named(const std::string& name) {
  if (name.starts_with(kPerftestPrefix)) return Tool::kPerftest;
  return name == "ub_bench" ? Tool::kUbBench : Tool::kUrmaPerftest;
}

std::string synopsis(const std::string& name) {
  if (tool_named(name) == Tool::kPerftest) {
    return fmt::format(
        "  {0} [OPTIONS]         serve one run, on all addresses\n  {0} [OPTIONS] HOST    connect to it, or to "
        "perftest's own server\n",
        name);
  }
  return fmt::format(
      "  {0} COMMAND -d DEVICE [OPTIONS]               serve one run, on all addresses\n"
      "  {0} COMMAND -d DEVICE [OPTIONS] -S ADDRESS    connect to it\nCOMMAND is {1}.\n",
      name, kCommandList);
}

cli::CommandInfo drop_in_info(const std::string& name) {
  return {name, fmt::format("Stand in for {}, with its flags and tables", name), "Usage:\n" + synopsis(name)};
}

// In getopt's style, as the tools have it.
std::string help_text(const cli::Job& job) {
  std::string text = job.info.examples + "\nOptions:\n";
  for (const Option& option : job.options.all()) {
    const bool needs_value = !option.is_switch() && !option.placeholder.starts_with('[');
    const std::string form = fmt::format("{}{}{}{}", option.letter == 0 ? "    " : fmt::format("-{}, ", option.letter),
                                         option.name, needs_value ? "=" : "", option.placeholder);
    text += fmt::format("  {:<30} {}\n", form, option.description());
  }
  return text + "\nThis is rackgauge. The client's flags set the load, and each end's flags choose its own hardware.\n";
}

// Not a Definition, which would bring our own --json.
class DropInJob final : public cli::Job {
 public:
  explicit DropInJob(const std::string& name)
      : tool_(tool_named(name)),
        flags_(tool_ == Tool::kPerftest ? perftest_flags() : urma_flags(tool_ == Tool::kUbBench)) {
    info = drop_in_info(name);
    add_tool_options(options, flags_);
    file_views.push_back({"--out_json_file", FileKind::perftest_json(),
                          [this](const Sink& sink) { write_perftest_json(plan_, result_, sink); }});
  }

  void parse(std::span<const std::string> words) { operands_ = parse_tool_line(flags_, words, options); }

  void complete(cli::Files& /*files*/) override {
    const TestKind kind = take_test();
    Translation line(flags_, options, operands_, kind, plan_);
    translate(line, tool_);
    if (line.has("out_json") && !line.has("out_json_file")) options.set("--out_json_file", "perftest_out.json");
  }

  void run(cli::Runner& runner) override {
    const Machine machine;
    fit_to_adapter(machine.files, plan_);
    (plan_.is_server() ? run_server : run_client)(machine, plan_, result_, runner);
  }

  void print(Terminal& terminal) const override { compat::print(plan_, result_, terminal); }
  Envelope& envelope() override { return result_; }
  cli::ExitStatus exit_status() const override {
    // perftest has one status for a missed limit and for a failure.
    return result_.meets_limits(plan_) ? cli::kExitDone : cli::kExitFailed;
  }

 private:
  // perftest has a program for each test. The other tools take its name as their first operand.
  TestKind take_test() {
    std::string command = info.name.substr(kPerftestPrefix.size());
    if (tool_ != Tool::kPerftest) {
      if (operands_.empty()) throw usage_error("no command is given", fmt::format("choose {}", kCommandList));
      command = operands_.front();
      operands_.erase(operands_.begin());
    }
    const std::optional<TestKind> kind = TestKind::parse(command);
    if (!kind) throw usage_error(fmt::format("'{}' is not a command", command), fmt::format("choose {}", kCommandList));
    return *kind;
  }

  Tool tool_;
  std::vector<ToolFlag> flags_;
  std::vector<std::string> operands_;
  DropInPlan plan_;
  DropInResult result_;
};

}  // namespace

std::vector<std::string> drop_in_names() {
  std::vector<std::string> names = {"ub_bench", "urma_perftest"};
  for (const char* command : kCommands) names.push_back(std::string(kPerftestPrefix) + command);
  return names;
}

cli::Command drop_in_command(const std::string& name) {
  return {drop_in_info(name), [name] { return std::make_unique<DropInJob>(name); }};
}

cli::ExitStatus run_drop_in(std::span<const std::string> words) {
  // Scripts find and stop these tools by name.
  prctl(PR_SET_NAME, words.front().c_str());
  DropInJob job(words.front());
  job.parse(words.subspan(1));
  if (job.options.given("--help") || job.options.given("--version")) {
    cli::Console(STDOUT_FILENO)
        .print(job.options.given("--help") ? help_text(job) : fmt::format("Version: rackgauge {}\n", kVersionText));
    return cli::kExitDone;
  }
  return cli::Runner(job, {words.begin(), words.end()}).run();
}

}  // namespace rackgauge::compat
