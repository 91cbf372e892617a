#include <set>

#include "runner/command_line.h"

#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "base/input_file.h"
#include "base/units.h"

namespace rackgauge::cli {
namespace {

constexpr uint64_t kLargestConfigFile = kMiB;

class ConfigFile {
 public:
  ConfigFile(Options& options, const Option& config, std::string_view command)
      : options_(options), config_(config), name_(config.typed.front()), command_(command) {}

  toml::table parse() const {
    try {
      return toml::parse(read_text_file(name_, kLargestConfigFile));
    } catch (const toml::parse_error& error) {
      throw fault(error.source(), error.description(),
                  "write TOML in UTF-8, with text in quotes: interval = \"500ms\"");
    } catch (const Error& error) {
      throw usage_error(fmt::format("{}: '{}' {}", config_.name, terminal_text(name_), error.what()),
                        error.hint().empty() ? "check its name and its permissions" : error.hint());
    }
  }

  void apply(const toml::table& table) {
    for (const auto& [typed, node] : table) {
      std::string key = to_lower(typed.str());
      std::ranges::replace(key, '_', '-');
      key.erase(0, key.find_first_not_of('-'));
      if (key == command_ && node.is_table()) {
        apply(*node.as_table());
        continue;
      }
      const Option& option = find_option(key, typed.source());
      const std::vector<std::string> values = read_values(option, node);
      if (!option.typed.empty()) continue;
      try {
        for (const std::string& value : values) options_.set(option.name, value);
      } catch (const Error& error) {
        throw fault(node.source(), error.what(), error.hint());
      }
    }
  }

 private:
  Error fault(const toml::source_region& where, std::string_view what, std::string hint) const {
    return usage_error(terminal_text(fmt::format("{}, line {}: {}", name_, where.begin.line, what)), std::move(hint));
  }

  const Option& find_option(const std::string& key, const toml::source_region& where) {
    const Option* const option = options_.find("--" + key);
    if (option == nullptr || option == &config_) {
      std::vector<std::string> names;
      for (const Option& each : options_.all()) {
        if (&each != &config_ && !each.is_positional()) names.push_back(each.name.substr(2));
      }
      const std::string hint = did_you_mean(key, names);
      throw fault(where, fmt::format("'{:.80}' is not a setting", key),
                  hint.empty() ? fmt::format("the settings are the flags of 'rackgauge {} --help'", command_) : hint);
    }
    if (!seen_.insert(key).second) throw fault(where, key + " is set twice", "set it once");
    return *option;
  }

  // As they would be typed. An option that repeats takes an array, or a table of NAME=VALUE.
  std::vector<std::string> read_values(const Option& option, const toml::node& node) const {
    if (option.is_switch()) {
      if (!node.is_boolean()) throw fault(node.source(), option.name.substr(2) + " is a switch", "write true or false");
      return std::vector<std::string>(node.as_boolean()->get() ? 1 : 0);
    }
    if (!option.repeats || node.is_value()) return {read_value(option, node)};
    std::vector<std::string> values;
    if (node.is_array()) {
      for (const toml::node& item : *node.as_array()) values.push_back(read_value(option, item));
    } else {
      for (const auto& [name, item] : *node.as_table())
        values.push_back(fmt::format("{}={}", name.str(), read_value(option, item)));
    }
    return values;
  }

  std::string read_value(const Option& option, const toml::node& node) const {
    if (node.is_string()) {
      std::string text(trim(node.as_string()->get()));
      if (terminal_text(text) == text) return text;
      throw fault(node.source(), option.name.substr(2) + " has a control character",
                  "for a backslash, write the text in single quotes");
    }
    if (node.is_integer()) return std::to_string(node.as_integer()->get());
    if (node.is_floating_point()) return fmt::format("{}", node.as_floating_point()->get());
    throw fault(node.source(), fmt::format("{} takes one {}", option.name.substr(2), option.placeholder),
                "write a number, or text in quotes");
  }

  Options& options_;
  const Option& config_;
  std::string name_;
  std::string_view command_;
  std::set<std::string> seen_;
};

}  // namespace

void read_config_file(Options& options, std::string_view config_option, std::string_view command) {
  if (!options.given(config_option)) return;
  ConfigFile file(options, options[config_option], command);
  file.apply(file.parse());
}

}  // namespace rackgauge::cli
