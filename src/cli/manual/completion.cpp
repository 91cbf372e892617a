#include "cli/manual/manual.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "base/text.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kScript = R"(# Completion for rackgauge, made from its tables of flags.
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
