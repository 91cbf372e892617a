#include "cli/agent/config_file.h"

#include <algorithm>
#include <set>

#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "agent/limits.h"
#include "base/input_file.h"
#include "base/safe_text.h"
#include "base/spelling.h"
#include "base/text.h"

namespace rackgauge::cli {
namespace {

class ConfigFile {
 public:
  ConfigFile(std::string name, const std::vector<OptionGroup>& groups) : name_(std::move(name)) {
    for (const OptionGroup& group : groups) {
      for (const OldOption& option : group.options) {
        if (option.name != "--config") options_[option.name.substr(2)] = &option;
      }
    }
  }

  void fill_in(Arguments& arguments) {
    const toml::table table = parse();
    fill_in(table, arguments);
  }

 private:
  toml::table parse() const {
    try {
      const InputFile file(name_);
      if (file.bytes().size() > agent::limits::kConfigFileBytes)
        throw Error(name_ + " is over 1 MiB", "name the config file");
      return toml::parse(file.bytes());
    } catch (const toml::parse_error& error) {
      throw fault(error.source(), error.description(),
                  "write TOML in UTF-8, with text in quotes: interval = \"500ms\"");
    } catch (const Error& error) {
      throw usage_error(fmt::format("--config: {}", error.what()), error.hint());
    }
  }

  Error fault(const toml::source_region& where, std::string_view what, std::string hint) const {
    return usage_error(terminal_text(fmt::format("{}, line {}: {}", name_, where.begin.line, what)), std::move(hint));
  }

  void fill_in(const toml::table& table, Arguments& arguments) {
    for (const auto& [typed, node] : table) {
      std::string key = to_lower(typed.str());
      std::ranges::replace(key, '_', '-');
      key.erase(0, key.find_first_not_of('-'));
      if (key == "agent" && node.is_table()) {
        fill_in(*node.as_table(), arguments);
        continue;
      }
      const OldOption& option = option_for(key, typed.source());
      const std::vector<std::string> values = values_of(option, node);
      if (arguments.has(option.name)) continue;
      for (const std::string& value : values) arguments.add(option.name, value);
    }
  }

  const OldOption& option_for(const std::string& key, const toml::source_region& where) {
    if (!options_.contains(key)) {
      std::vector<std::string> names;
      names.reserve(options_.size());
      for (const auto& option : options_) names.push_back(option.first);
      const std::string hint = did_you_mean(key, names);
      throw fault(where, fmt::format("'{:.80}' is not a setting", key),
                  hint.empty() ? "they are the flags of 'rackgauge agent --help'" : hint);
    }
    if (!seen_.insert(key).second) throw fault(where, key + " is set twice", "set it once");
    return *options_.at(key);
  }

  std::vector<std::string> values_of(const OldOption& option, const toml::node& node) const {
    if (option.value.empty()) {
      if (!node.is_boolean()) throw fault(node.source(), option.name.substr(2) + " is a switch", "write true or false");
      return std::vector<std::string>(node.as_boolean()->get() ? 1 : 0);
    }
    if (!option.repeats || node.is_value()) return {text_of(option, node)};
    std::vector<std::string> values;
    if (node.is_array()) {
      for (const toml::node& item : *node.as_array()) values.push_back(text_of(option, item));
    } else {
      for (const auto& [name, item] : *node.as_table())
        values.push_back(fmt::format("{}={}", name.str(), text_of(option, item)));
    }
    return values;
  }

  std::string text_of(const OldOption& option, const toml::node& node) const {
    if (node.is_string()) {
      std::string text(trim(node.as_string()->get()));
      if (terminal_text(text) == text) return text;
      throw fault(node.source(), option.name.substr(2) + " has a control character",
                  "for a backslash, write the text in single quotes");
    }
    if (node.is_integer()) return std::to_string(node.as_integer()->get());
    if (node.is_floating_point()) return fmt::format("{}", node.as_floating_point()->get());
    throw fault(node.source(), fmt::format("{} takes one {}", option.name.substr(2), option.value),
                "write a number, or text in quotes");
  }

  std::string name_;
  std::map<std::string, const OldOption*> options_;
  std::set<std::string> seen_;
};

}  // namespace

Arguments with_config_file(const Arguments& given, const std::vector<OptionGroup>& groups) {
  Arguments arguments = given;
  if (given.has("--config")) ConfigFile(*given.text("--config"), groups).fill_in(arguments);
  return arguments;
}

}  // namespace rackgauge::cli
