#include "runner/program_line.h"

namespace rackgauge::cli {
namespace {

const ForeignFlag* foreign_flag(const CommandInfo& command, std::string_view spelling) {
  const auto row = std::ranges::find_if(command.foreign_flags, [&](const ForeignFlag& known) {
    return std::ranges::count(split(known.spellings, ' '), spelling) > 0;
  });
  return row == command.foreign_flags.end() ? nullptr : &*row;
}

// `spelling` is "-e" or "--event".
const Option& option_spelled(const CommandInfo& command, const Options& options, std::string_view spelling) {
  const ForeignFlag* const foreign = foreign_flag(command, spelling);
  if (foreign != nullptr && !foreign->same_as.empty()) return options[foreign->same_as];
  std::vector<std::string> names;
  for (const Option& option : options.all()) {
    if (option.is_positional()) continue;
    if (option.name == spelling || (option.letter != 0 && spelling == std::string{'-', option.letter})) return option;
    names.push_back(option.name);
  }
  std::string hint = foreign != nullptr ? std::string(foreign->hint) : "";
  if (hint.empty() && spelling.starts_with("--")) hint = did_you_mean(spelling, names);
  if (hint.empty())
    hint = fmt::format("see 'rackgauge {} --help'; a command's own flags follow its name", command.name);
  throw usage_error(fmt::format("{} has no option {:.80}", command.name, terminal_text(spelling)), hint);
}

}  // namespace

ProgramLine split_program_line(const CommandInfo& command, const Options& options, std::span<const std::string> words) {
  ProgramLine line;
  auto next = words.begin();
  const auto take = [&](const Option& option, std::optional<std::string_view> attached) {
    if (option.is_switch() && attached)
      throw usage_error(fmt::format("{} takes no value", option.name), "give the flag without a value");
    if (!option.is_switch() && !attached && (next == words.end() || *next == "--")) {
      throw usage_error(fmt::format("{} needs a value", option.name),
                        fmt::format("write {} {}", option.name, option.placeholder));
    }
    const std::string_view value = option.is_switch() ? "true" : attached ? *attached : std::string_view(*next++);
    line.options.emplace_back(option.name, value);
  };
  while (next != words.end() && next->starts_with('-') && *next != "-") {
    const std::string_view word = *next++;
    if (word == "--") break;
    if (word == "--help") return {.asks_for_help = true};
    if (word.starts_with("--")) {
      const size_t equals = word.find('=');
      take(option_spelled(command, options, word.substr(0, equals)),
           equals == std::string_view::npos ? std::nullopt : std::optional(word.substr(equals + 1)));
      continue;
    }
    for (size_t index = 1; index < word.size(); ++index) {
      if (word[index] == 'h') return {.asks_for_help = true};
      const Option& option = option_spelled(command, options, std::string{'-', word[index]});
      const bool takes_the_rest = !option.is_switch() && index + 1 < word.size();
      take(option, takes_the_rest ? std::optional(word.substr(index + 1)) : std::nullopt);
      if (takes_the_rest) break;
    }
  }
  line.program.assign(next, words.end());
  return line;
}

}  // namespace rackgauge::cli
