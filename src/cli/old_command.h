// A command and its flags, as data. Only command_line.cpp knows the parsing library.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "runner/command.h"

namespace rackgauge::cli {

struct OldOption {
  std::string name;   // "--size", or "HOST" for a positional argument.
  std::string value;  // What its value is called in the help; empty for a switch.
  std::string help;
  bool repeats = false;
  char letter = 0;  // Its short form, if it has one.
};

struct OptionGroup {
  std::string title;
  std::vector<OldOption> options;
};

// What was given, as typed. The order of different flags is not kept, so it cannot matter.
class Arguments {
 public:
  void add(const std::string& name, std::string value) { values_[name].push_back(std::move(value)); }

  bool has(const std::string& name) const { return values_.contains(name); }

  // parse() of each value that was given. A usage error from it gets the flag's name in front.
  template <typename Parser>
  auto all(const std::string& name, Parser parse) const {
    std::vector<std::decay_t<decltype(parse(name))>> parsed;
    if (!has(name)) return parsed;
    try {
      for (const std::string& value : values_.at(name)) parsed.push_back(parse(value));
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", name, error.what()), error.hint(), error.kind());
    }
    return parsed;
  }

  template <typename Parser>
  auto get(const std::string& name, Parser parse) const {
    auto parsed = all(name, parse);
    using Value = typename decltype(parsed)::value_type;
    return parsed.empty() ? std::nullopt : std::optional<Value>(std::move(parsed.front()));
  }

  std::optional<std::string> text(const std::string& name) const { return get(name, std::identity()); }

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

struct OldCommand {
  std::string name;  // "bench"; or two words, such as "rgp info", for one of a family.
  std::string summary;
  std::vector<OptionGroup> groups;
  std::string examples;
  ExitStatus (*run)(const Arguments& arguments);
  bool runs_a_program = false;  // The words after "--" are kept as they are, under the name kProgram.
};

// Under this name are all the words that were typed.
inline constexpr const char* kTyped = "TYPED";

// Runs a command that has not been moved to a Definition yet.
Command adapt(const OldCommand& old);
bool run_if_old(Job& job, const std::vector<std::string>& words, ExitStatus& status);
const Arguments& old_arguments(Job& job, const std::vector<std::string>& words);

// Change OldCommand to Command as each is moved.
Command bench_command();

Command serve_command();

Command cpu_command();

Command events_command();

Command metrics_command();

Command stat_command();

Command rgp_info_command();

Command rgp_check_command();

Command rgp_repair_command();

Command rgp_export_command();

Command rgp_pack_command();

Command agent_command();

Command history_command();

Command trace_pytorch_command();

Command trace_rgp_command();

Command trace_list_command();

OldCommand report_command();

OldCommand compare_command();

Command timeline_command();

Command mesh_command();

Command doctor_command();

}  // namespace rackgauge::cli
