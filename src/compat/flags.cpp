#include "compat/flags.h"

#include <getopt.h>

#include <map>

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
  std::vector<option> long_options;
  std::map<int, const ToolFlag*> by_code;
  for (const ToolFlag& row : flags) {
    const int code = row.letter != 0 ? row.letter : kFirstLongFlag + static_cast<int>(long_options.size());
    if (row.letter != 0) letters.append(1, row.letter).append(argument_kind(row), ':');
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): names are string literals.
    long_options.push_back({row.name.data(), argument_kind(row), nullptr, code});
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
