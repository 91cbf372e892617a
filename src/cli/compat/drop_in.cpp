#include "cli/compat/drop_in.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "base/version.h"
#include "cli/compat/ends.h"
#include "runner/console.h"

namespace rackgauge::compat {
namespace {

constexpr std::array kCommands = {"write_bw",  "read_bw",  "send_bw",  "atomic_bw",
                                  "write_lat", "read_lat", "send_lat", "atomic_lat"};
constexpr std::string_view kPerftestPrefix = "ib_";
constexpr const char* kCommandList =
    "read_lat, write_lat, send_lat, atomic_lat, read_bw, write_bw, send_bw or atomic_bw";

Dialect dialect_of(const std::string& name) {
  if (name.starts_with(kPerftestPrefix)) return Dialect::kPerftest;
  return name == "ub_bench" ? Dialect::kUbBench : Dialect::kUrmaPerftest;
}

std::vector<Flag> flags_of(const std::string& name) {
  const Dialect dialect = dialect_of(name);
  return dialect == Dialect::kPerftest ? perftest_flags() : urma_flags(dialect == Dialect::kUbBench);
}

std::string forms_of(const std::string& name) {
  if (dialect_of(name) == Dialect::kPerftest) {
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

std::string usage(const std::string& name, std::span<const Flag> flags) {
  return fmt::format(
      "Usage:\n{}\nOptions:\n{}\nThis is rackgauge. The client's flags shape the load, and each end's flags choose its "
      "own hardware.\n",
      forms_of(name), help_for(flags));
}

}  // namespace

std::vector<std::string> drop_in_names() {
  std::vector<std::string> names = {"ub_bench", "urma_perftest"};
  for (const char* command : kCommands) names.push_back(std::string(kPerftestPrefix) + command);
  return names;
}

cli::OldCommand describe_drop_in(const std::string& name) {
  cli::OptionGroup group = {"Options"};
  for (const Flag& flag : flags_of(name)) {
    if (flag.use == Flag::Use::kRefused) continue;
    group.options.push_back(
        {fmt::format("--{}", flag.name), std::string(flag.value), std::string(flag.help), false, flag.letter});
  }
  return {name, fmt::format("Stand in for {}, with its flags and tables", name), {group}, "Usage:\n" + forms_of(name)};
}

cli::ExitStatus run_drop_in(const std::string& name, std::span<const std::string> words) {
  // Scripts find and stop these tools by name.
  prctl(PR_SET_NAME, name.c_str());
  const Dialect dialect = dialect_of(name);
  std::vector<Flag> flags = flags_of(name);
  CommandLine line = parse(flags, words);
  if (line.given.has("-h/--help") || line.given.has("-V/--version")) {
    cli::Console(STDOUT_FILENO)
        .print(line.given.has("-h/--help") ? usage(name, flags) : fmt::format("Version: rackgauge {}\n", kVersionText));
    return cli::kExitDone;
  }

  std::string command = name.substr(kPerftestPrefix.size());
  if (dialect != Dialect::kPerftest) {
    if (line.operands.empty()) throw usage_error("no command is given", fmt::format("choose {}", kCommandList));
    command = line.operands.front();
    line.operands.erase(line.operands.begin());
  }
  const std::optional<Kind> kind = Kind::parse(command);
  if (!kind) throw usage_error(fmt::format("'{}' is not a command", command), fmt::format("choose {}", kCommandList));

  const Machine machine;
  Translation translation(std::move(flags), std::move(line), *kind);
  const Test test = dialect == Dialect::kPerftest ? translate_perftest(translation, machine.topology)
                                                  : translate_urma(translation, machine.topology, dialect);
  try {
    run_test(machine, test);
  } catch (const Error& error) {
    throw translation.in_dialect(error);
  }
  return cli::kExitDone;
}

}  // namespace rackgauge::compat
