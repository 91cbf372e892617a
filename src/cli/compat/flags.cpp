#include "cli/compat/flags.h"

#include <getopt.h>

#include <map>

namespace rackgauge::compat {
namespace {

// Flags without a letter are numbered from here.
constexpr int kFirstLongFlag = 256;

int argument_kind(const Flag& flag) {
  if (flag.value.empty()) return no_argument;
  return flag.value.starts_with('[') ? optional_argument : required_argument;
}

}  // namespace

std::string Flag::spelling() const {
  return letter == 0 ? fmt::format("--{}", name) : fmt::format("-{}/--{}", letter, name);
}

CommandLine parse(std::span<const Flag> flags, std::span<const std::string> words) {
  // Operands come back in order whatever the environment says, and a missing value is told apart.
  std::string letters = "-:";
  std::vector<option> options;
  std::map<int, const Flag*> by_code;
  for (const Flag& flag : flags) {
    const int code = flag.letter != 0 ? flag.letter : kFirstLongFlag + static_cast<int>(options.size());
    if (flag.letter != 0) letters.append(1, flag.letter).append(argument_kind(flag), ':');
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): names are string literals.
    options.push_back({flag.name.data(), argument_kind(flag), nullptr, code});
    by_code[code] = &flag;
  }
  options.push_back({});
  std::vector<char*> argv = {const_cast<char*>("")};
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  const int count = static_cast<int>(argv.size());
  argv.push_back(nullptr);

  CommandLine line;
  std::map<std::string, std::string> values;
  optind = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started.
  for (int code = 0; (code = getopt_long(count, argv.data(), letters.c_str(), options.data(), nullptr)) != -1;) {
    if (code == 1) {
      line.operands.emplace_back(optarg);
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
    const Flag& flag = *by_code[code];
    if (flag.use == Flag::Use::kRefused)
      throw usage_error(flag.spelling() + " is not supported", std::string(flag.help));
    values[flag.spelling()] = optarg != nullptr ? optarg : "";
  }
  line.operands.insert(line.operands.end(), argv.begin() + optind, argv.begin() + count);
  for (const auto& [spelling, value] : values) line.given.add(spelling, value);
  return line;
}

std::string help_for(std::span<const Flag> flags) {
  std::string text;
  for (const Flag& flag : flags) {
    if (flag.use == Flag::Use::kRefused) continue;
    const std::string form = fmt::format("{}--{}{}{}", flag.letter == 0 ? "    " : fmt::format("-{}, ", flag.letter),
                                         flag.name, argument_kind(flag) == required_argument ? "=" : "", flag.value);
    text += fmt::format("  {:<30} {}\n", form, flag.help);
  }
  return text;
}

}  // namespace rackgauge::compat
