#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/names.h"
#include "base/version.h"

namespace rackgauge::cli {
namespace {

void add_option(CLI::App& parser, const Option& option, const std::string& group) {
  const bool positional = !option.name.starts_with("--");
  const std::string names = option.letter != 0 ? fmt::format("-{},{}", option.letter, option.name) : option.name;
  CLI::Option* added = option.value.empty() && !positional ? parser.add_flag(names)->disable_flag_override()
                                                           : parser.add_option(names)->type_name(option.value);
  added->description(option.help)->group(group)->allow_extra_args(positional && option.repeats);
  // Repeats are gathered and judged below, where the message can say what is wrong.
  added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

Arguments gather(const CLI::App& parser, const Command& command) {
  Arguments arguments;
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) {
      const std::vector<std::string>& values = parser.get_option(option.name)->results();
      if (values.size() > 1 && !option.repeats) {
        throw usage_error(fmt::format("{} is given more than once", option.name), "give it once");
      }
      for (const std::string& value : values) arguments.add(option.name, value);
    }
  }
  return arguments;
}

// Adds the family too, when its first command comes.
CLI::App& add_command(CLI::App& root, const Command& command, std::string_view first_word) {
  const std::vector<std::string_view> words = split(command.name, ' ');
  CLI::App* parent = &root;
  if (words.size() > 1) {
    const std::string family(words.front());
    const auto known = root.get_subcommands([&](const CLI::App* app) { return app->get_name() == family; });
    parent = known.empty() ? root.add_subcommand(family, "One of:")->footer("") : known.front();
    parent->description(fmt::format("{} {}", parent->get_description(), words.back()));
  }
  CLI::App& parser = *parent->add_subcommand(std::string(words.back()), command.summary)->footer(command.examples);
  // Each flag is compared with all the others, which for `bench` takes a millisecond that `stat` should not pay.
  if (words.front() != first_word) return parser;
  for (const OptionGroup& group : command.groups) {
    for (const Option& option : group.options) add_option(parser, option, group.title);
  }
  return parser;
}

}  // namespace

Invocation parse_command_line(std::span<const Command> commands, int argc, const char* const* argv) {
  CLI::App parser(kProgramSummary, "rackgauge");
  parser.footer(kProgramExamples)
      ->require_subcommand(0, 1)
      ->set_version_flag("--version", fmt::format("rackgauge {}", kVersionText));
  parser.get_formatter()->column_width(30);
  std::vector<const CLI::App*> parsers;
  for (const Command& command : commands) parsers.push_back(&add_command(parser, command, argc > 1 ? argv[1] : ""));

  const std::vector<std::string> words(argv, argv + argc);
  const bool runs_a_program = argc > 1 && std::ranges::any_of(commands, [&](const Command& command) {
                                return command.runs_a_program && command.name == words[1];
                              });
  const auto dashes = runs_a_program ? std::ranges::find(words, "--") : words.end();

  try {
    parser.parse(static_cast<int>(dashes - words.begin()), argv);
  } catch (const CLI::CallForVersion& version) {
    return {.text = fmt::format("{}\n", version.what())};
  } catch (const CLI::CallForHelp&) {
    return {.text = parser.help()};
  } catch (const CLI::ParseError& error) {
    const auto chosen = std::ranges::find_if(parsers, &CLI::App::parsed);
    if (chosen == parsers.end()) throw usage_error(error.what(), "the commands are " + list_names(commands));
    throw usage_error(error.what(), fmt::format("{}see 'rackgauge {} --help'",
                                                runs_a_program ? "put -- before the command to run; " : "",
                                                commands[chosen - parsers.begin()].name));
  }
  if (const auto chosen = std::ranges::find_if(parsers, &CLI::App::parsed); chosen != parsers.end()) {
    const Command& command = commands[chosen - parsers.begin()];
    if (split(command.name, ' ').front() != words[1])
      throw usage_error("the command must come first", "see 'rackgauge --help'");
    Arguments arguments = gather(**chosen, command);
    for (const auto& word : std::span(dashes, words.end()).subspan(dashes == words.end() ? 0 : 1))
      arguments.add(kProgram, word);
    for (const std::string& word : words) arguments.add(kTyped, word);
    return {&command, std::move(arguments), {}};
  }
  throw usage_error(
      "no command is given",
      fmt::format("the commands are {}; try 'rackgauge bench --sweep auto' or --help", list_names(commands)));
}

}  // namespace rackgauge::cli
