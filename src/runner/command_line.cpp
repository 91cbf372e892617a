#include "runner/command_line.h"

#include <CLI/CLI.hpp>

#include "base/version.h"
#include "runner/program_line.h"

namespace rackgauge::cli {
namespace {

// Puts the examples before the options. CLI11 keeps a command's examples as its footer.
class ExamplesFirst final : public CLI::Formatter {
 public:
  std::string make_help(const CLI::App* app, std::string name, CLI::AppFormatMode mode) const override {
    std::string help = make_description(app) + make_usage(app, name);
    if (!app->get_footer().empty()) help += fmt::format("\n{}\n", app->get_footer());
    help += make_subcommands(app, mode) + make_positionals(app);
    for (const std::string& group : app->get_groups()) {
      const std::vector<const CLI::Option*> members =
          app->get_options([&](const CLI::Option* one) { return one->nonpositional() && one->get_group() == group; });
      if (!members.empty()) help += make_group(group, false, members);
    }
    if (app->get_parent() == nullptr) help += fmt::format("\n{}\n\n{}\n", kProgramDropIns, kProgramExitStatus);
    return help;
  }
};

void add_option(CLI::App& parser, const Option& option) {
  const std::string names = option.letter != 0 ? fmt::format("-{},{}", option.letter, option.name) : option.name;
  CLI::Option* added = option.is_switch()
                           ? parser.add_flag(names)->disable_flag_override()
                           : parser.add_option(names)->type_name(option.is_positional() ? "" : option.placeholder);
  added->description(option.description())
      ->group(option.is_positional() ? "Positionals" : option.heading())
      ->allow_extra_args(option.is_positional() && option.repeats);
  // Options::set() judges repeats, and can say what is wrong.
  added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void add_options(CLI::App& parser, const Options& options) {
  std::optional<std::string> first_heading;
  for (const Option* option : options.in_help_order()) {
    if (option->name != kProgram) add_option(parser, *option);
    if (!first_heading && !option->is_positional()) first_heading = option->heading();
  }
  // Declaring it again moves it from a heading of its own, above all others, to the end of the first.
  parser.set_help_flag("-h,--help", "Print this help")->group(first_heading.value_or("Options"));
}

// Adds the family too, when its first command comes.
CLI::App& add_command(CLI::App& root, const CommandInfo& command) {
  const std::vector<std::string_view> words = split(command.name, ' ');
  CLI::App* parent = &root;
  if (words.size() > 1) {
    const std::string family(words.front());
    const auto known = root.get_subcommands([&](const CLI::App* app) { return app->get_name() == family; });
    parent = known.empty() ? root.add_subcommand(family, "One of:")->footer("") : known.front();
    parent->description(fmt::format("{} {}", parent->get_description(), words.back()));
  }
  return *parent->add_subcommand(std::string(words.back()), command.summary)->footer(command.examples);
}

// In the order of their declaration, so that the order in which they were typed cannot matter.
void set_options(Options& options, const ProgramLine& line) {
  for (const Option& option : options.all()) {
    for (const auto& [name, value] : line.options) {
      if (name == option.name) options.set(name, value);
    }
  }
  for (const std::string& word : line.program) options.set(kProgram, word);
}

}  // namespace

Invocation parse_command_line(std::span<const Command> commands, int argc, const char* const* argv) {
  CLI::App root(kProgramSummary, "rackgauge");
  root.footer(kProgramExamples)
      ->require_subcommand(0, 1)
      ->set_version_flag("--version", fmt::format("rackgauge {}", kVersionText));
  root.formatter(std::make_shared<ExamplesFirst>());
  root.get_formatter()->column_width(30);

  const std::vector<std::string> words(argv, argv + argc);
  std::unique_ptr<Job> job;
  CLI::App* parser = nullptr;
  std::string names;
  for (const Command& command : commands) {
    CLI::App& added = add_command(root, command.info);
    names.append(names.empty() ? "" : ", ").append(command.info.name);
    const std::vector<std::string_view> name = split(command.info.name, ' ');
    if (words.size() <= name.size() || !std::equal(name.begin(), name.end(), words.begin() + 1)) continue;
    job = command.make_job();
    parser = &added;
    add_options(added, job->options);
  }
  if (job && job->info.runs_a_program) {
    const size_t name_words = 1 + split(job->info.name, ' ').size();
    const ProgramLine line = split_program_line(job->info, job->options, std::span(words).subspan(name_words));
    if (line.asks_for_help) return {.text = parser->help(root.get_name())};
    set_options(job->options, line);
    return {std::move(job), {}};
  }

  try {
    root.parse(argc, argv);
  } catch (const CLI::CallForVersion& version) {
    return {.text = fmt::format("{}\n", version.what())};
  } catch (const CLI::CallForHelp&) {
    return {.text = root.help()};
  } catch (const CLI::ParseError& error) {
    if (!job) throw usage_error(error.what(), "the command must come first; the commands are " + names);
    throw usage_error(error.what(), fmt::format("see 'rackgauge {} --help'", job->info.name));
  }
  if (!job) {
    throw usage_error("no command is given",
                      fmt::format("the commands are {}; try 'rackgauge bench --sweep auto' or --help", names));
  }
  // In the order of their declaration, so that the order in which they were typed cannot matter.
  for (const Option& option : job->options.all()) {
    for (const std::string& value : parser->get_option(option.name)->results()) job->options.set(option.name, value);
  }
  return {std::move(job), {}};
}

}  // namespace rackgauge::cli
