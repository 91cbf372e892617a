#include "cli/commands.h"

#include <algorithm>
#include <iterator>

namespace rackgauge::cli {

std::vector<Command> all_commands() {
  std::vector commands = {bench_command(),  serve_command(),   cpu_command(),
                          events_command(), metrics_command(), stat_command()};
  std::ranges::move(rgp_commands(), std::back_inserter(commands));
  for (const auto make : {agent_command, history_command, trace_pytorch_command, trace_rgp_command, trace_list_command,
                          report_command, compare_command, timeline_command, mesh_command, doctor_command})
    commands.push_back(make());
  return commands;
}

}  // namespace rackgauge::cli
