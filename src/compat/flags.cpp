#include "compat/flags.h"

#include <fmt/format.h>
#include <getopt.h>

namespace rackgauge::compat {
namespace {

// Flags without a letter are numbered from here.
constexpr int kFirstLongFlag = 256;

int argument_kind(const ToolFlag& row) {
  if (row.value.empty()) return no_argument;
  return row.value.starts_with('[') ? optional_argument : required_argument;
}

}  // namespace

std::string ToolFlag::spelling() const {
  return letter == 0 ? fmt::format("--{}", name) : fmt::format("-{}/--{}", letter, name);
}

void add_general_flags(std::vector<ToolFlag>& flags) {
  using enum ToolFlag::Use;
  flags.insert(flags.end(),
               {{'h', "help", "", kTranslated, "", "Show this help"},
                {'V', "version", "", kTranslated, "", "Show the version"},
                {0, "out_json", "", kTranslated, "", "Write the result to perftest_out.json too"},
                {0, "out_json_file", "FILE", kTranslated, "", "Write that JSON to this file instead"},
                {0, "timeout", "TIME", kRenamed, "--timeout",
                 "Give up if the peer does not reply for this long (5s); rackgauge's own"},
                {0, "cpus", "LIST", kRenamed, "--cpus", "The CPUs for the workers (chosen for you); rackgauge's own"}});
}

void add_refused_flags(std::vector<ToolFlag>& flags, std::string_view why,
                       std::initializer_list<std::string_view> names) {
  for (std::string_view name : names) {
    const char letter = name[1] == '/' ? name[0] : '\0';
    if (letter != 0) name.remove_prefix(2);
    flags.push_back(
        {letter, name.substr(0, name.find('=')), name.ends_with('=') ? "X" : "", ToolFlag::Use::kRefused, "", why});
  }
}

void add_tool_options(Options& options, std::span<const ToolFlag> flags) {
  for (const ToolFlag& row : flags) {
    if (row.use == ToolFlag::Use::kRefused) continue;
    // What a value means depends on the test and on other flags, so Translation parses it.
    options
        .add_action(fmt::format("--{}", row.name), std::string(row.value), std::string(row.help),
                    [](std::string_view) {})
        .with_letter(row.letter);
  }
}

std::vector<std::string> parse_tool_line(std::span<const ToolFlag> flags, std::span<const std::string> words,
                                         Options& options) {
  // Operands come back in order whatever the environment says, and a missing value is told apart.
  std::string letters = "-:";
  std::deque<std::string> names;
  std::vector<option> long_options;
  std::map<int, const ToolFlag*> by_code;
  for (const ToolFlag& row : flags) {
    const int code = row.letter != 0 ? row.letter : kFirstLongFlag + static_cast<int>(long_options.size());
    if (row.letter != 0) letters.append(1, row.letter).append(argument_kind(row), ':');
    long_options.push_back({names.emplace_back(row.name).c_str(), argument_kind(row), nullptr, code});
    by_code[code] = &row;
  }
  long_options.push_back({});
  std::vector<char*> argv = {const_cast<char*>("")};
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  const int count = static_cast<int>(argv.size());
  argv.push_back(nullptr);

  std::vector<std::string> operands;
  optind = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started.
  for (int code = 0; (code = getopt_long(count, argv.data(), letters.c_str(), long_options.data(), nullptr)) != -1;) {
    if (code == 1) {
      operands.emplace_back(optarg);
      continue;
    }
    if (by_code.contains(optopt) && (code == ':' || code == '?')) {
      throw usage_error(by_code[optopt]->spelling() + (code == ':' ? " needs a value" : " takes no value"),
                        "see --help");
    }
    if (code == '?') {
      throw usage_error(fmt::format("{} is not known, or could mean several flags",
                                    optopt != 0 ? fmt::format("-{:c}", optopt) : argv[optind - 1]),
                        "see --help");
    }
    const ToolFlag& row = *by_code[code];
    if (row.use == ToolFlag::Use::kRefused)
      throw usage_error(row.spelling() + " is not supported", std::string(row.help));
    options[fmt::format("--{}", row.name)].typed = {optarg != nullptr ? optarg : ""};
  }
  operands.insert(operands.end(), argv.begin() + optind, argv.begin() + count);
  return operands;
}

}  // namespace rackgauge::compat
