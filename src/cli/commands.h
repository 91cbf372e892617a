#pragma once

#include "runner/command.h"

namespace rackgauge::cli {

Command check_command();
Command link_command();
Command bench_command();
Command serve_command();
Command stat_command();
Command profile_command();
Command history_command();
Command trace_rgp_command();
Command mesh_command();
Command doctor_command();
void add_cpu_commands(std::vector<Command>& commands);
void add_rgp_commands(std::vector<Command>& commands);
void add_agent_commands(std::vector<Command>& commands);
void add_saved_result_commands(std::vector<Command>& commands);

// In the order of the help.
inline std::vector<Command> all_commands() {
  std::vector<Command> commands = {check_command(), link_command(), bench_command(), serve_command()};
  add_cpu_commands(commands);
  commands.insert(commands.end(), {stat_command(), profile_command()});
  for (const auto add : {add_rgp_commands, add_agent_commands, add_saved_result_commands}) add(commands);
  commands.insert(commands.end(), {mesh_command(), doctor_command()});
  return commands;
}

}  // namespace rackgauge::cli
