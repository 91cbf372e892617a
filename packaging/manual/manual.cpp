#include "manual.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <sstream>

#include "base/text.h"
#include "base/version.h"
#include "runner/command_line.h"

namespace rackgauge::cli {
namespace {

// Otherwise roff reads a first dot as a request, and prints dashes and quotes that a shell does not take.
std::string escaped(std::string_view text) {
  std::string roff = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        roff += "\\e";
        break;
      case '-':
        roff += "\\-";
        break;
      case '\'':
        roff += "\\(aq";
        break;
      default:
        roff += letter;
    }
  }
  return roff;
}

std::string bold(std::string_view text) { return fmt::format("\\fB{}\\fR", escaped(text)); }
std::string italic(std::string_view text) { return fmt::format("\\fI{}\\fR", escaped(text)); }

std::string section(std::string title) {
  std::ranges::transform(title, title.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return fmt::format(".SH {}\n", escaped(title));
}

std::string head(const std::string& name, std::string_view summary, const std::string& synopsis) {
  return fmt::format(".TH {0} 1 \"\" \"rackgauge {1}\"\n.nh\n.ad l\n.SH NAME\n{0} \\- {2}\n.SH SYNOPSIS\n{3}\n",
                     escaped(name), kVersionText, escaped(summary), synopsis);
}

std::string spelling(const Option& option) {
  if (option.is_positional()) return italic(option.name) + (option.repeats ? "..." : "");
  std::string text = option.letter == 0 ? "" : bold(std::string{'-', option.letter}) + ", ";
  text += bold(option.name);
  if (option.placeholder.empty()) return text;
  return text + (option.placeholder.starts_with('[') ? "" : " ") + italic(option.placeholder);
}

// In the help, a single word with a colon is a heading. A line indented by two is something to type, and what
// follows it after a gap, or indented further, explains it.
std::string examples(const std::string& help) {
  std::string roff;
  std::istringstream lines(help);
  bool in_paragraph = false;
  for (std::string line; std::getline(lines, line);) {
    const std::string_view text = trim(line);
    const bool is_heading = text.ends_with(':') && text.find(' ') == std::string_view::npos;
    const bool is_prose = !text.empty() && !is_heading && !line.starts_with(' ');
    if (is_heading) {
      roff += section(std::string(text.substr(0, text.size() - 1)));
    } else if (is_prose || line.starts_with("    ")) {
      roff += fmt::format("{}{}\n", is_prose && !in_paragraph ? ".PP\n" : "", escaped(text));
    } else if (!text.empty()) {
      const size_t gap = text.find("  ");
      roff += fmt::format(".TP\n{}\n", bold(text.substr(0, gap)));
      if (gap != std::string_view::npos) roff += escaped(trim(text.substr(gap))) + '\n';
    }
    in_paragraph = is_prose;
  }
  return roff;
}

constexpr const char* kScript = R"(# Completion for rackgauge, generated from its tables of options.
_rackgauge() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before="${{COMP_WORDS[*]:1:COMP_CWORD-1}}" choices=
  case "$before " in
    *" -- "*) ;;
    " ") choices="{}" ;;
{}  esac
  # shellcheck disable=SC2207 # No choice has a space.
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}}
complete -o default -F _rackgauge rackgauge
)";

std::string flags_of(const Command& command) {
  std::set<std::string> flags = {"--help"};
  for (const std::unique_ptr<Job> job = command.make_job(); const Option& option : job->options.all()) {
    if (!option.is_positional()) flags.insert(option.name);
  }
  return fmt::format("{}", fmt::join(flags, " "));
}

}  // namespace

std::string man_page_name(const Command& command) {
  std::string name = "rackgauge-" + command.info.name;
  std::ranges::replace(name, ' ', '-');
  return name;
}

std::string man_page(const Command& command) {
  std::string synopsis = fmt::format("{} [{}]", bold("rackgauge " + command.info.name), italic("OPTIONS"));
  std::string options = section("Options");
  std::string group = "Options";
  for (const std::unique_ptr<Job> job = command.make_job(); const Option* listed : job->options.in_help_order()) {
    const Option& option = *listed;
    if (option.name == kProgram) continue;
    if (!option.is_positional() && std::exchange(group, option.heading()) != option.heading())
      options += fmt::format(".SS {}\n", escaped(group));
    if (option.is_positional())
      synopsis += option.is_required ? ' ' + spelling(option) : fmt::format(" [{}]", spelling(option));
    options += fmt::format(".TP\n{}\n{}\n", spelling(option), escaped(option.description()));
  }
  if (command.info.runs_a_program) synopsis += fmt::format(" [{} {}]", bold("--"), italic(kProgram));
  return head(man_page_name(command), command.info.summary, synopsis) + options + examples(command.info.examples) +
         section("See also") + bold("rackgauge") + "(1)\n";
}

std::string main_man_page(std::span<const Command> commands) {
  const std::string synopsis = fmt::format("{} {} [{}]", bold("rackgauge"), italic("COMMAND"), italic("OPTIONS"));
  std::string roff = head("rackgauge", "Check and measure a cluster's nodes and links", synopsis);
  roff += section("Description") + escaped(kProgramSummary) + '\n' + section("Commands");
  for (const Command& command : commands) {
    roff += fmt::format(".TP\n{}\n{}. See {}(1).\n", bold(command.info.name), escaped(command.info.summary),
                        bold(man_page_name(command)));
  }
  return roff + examples(fmt::format("{}\n\n{}", kProgramExamples, kProgramExitStatus)) + section("See also") +
         "The whole manual is in share/doc/rackgauge, below /usr or wherever rackgauge is installed.\n";
}

std::string bash_completion(std::span<const Command> commands) {
  std::set<std::string_view> first_words = {"--help", "--version"};
  std::map<std::string_view, std::vector<std::string_view>> families;
  std::string cases;
  for (const Command& command : commands) {
    const std::vector<std::string_view> words = split(command.info.name, ' ');
    first_words.insert(words.front());
    if (words.size() > 1) families[words.front()].push_back(words.back());
    cases +=
        fmt::format("    \"{} \"*) [[ $word == -* ]] && choices=\"{}\" ;;\n", command.info.name, flags_of(command));
  }
  for (const auto& [family, members] : families) {
    cases += fmt::format("    \"{} \") choices=\"{}\" ;;\n", family, fmt::join(members, " "));
  }
  return fmt::format(kScript, fmt::join(first_words, " "), cases);
}

}  // namespace rackgauge::cli
