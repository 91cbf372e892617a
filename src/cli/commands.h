#pragma once

#include "runner/command.h"

namespace rackgauge::cli {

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
Command show_command();
Command report_command();
Command compare_command();
Command timeline_command();
Command mesh_command();
Command doctor_command();

// In the order of the help.
inline std::vector<Command> all_commands() {
  return {bench_command(),      serve_command(),    cpu_command(),       events_command(),        metrics_command(),
          stat_command(),       rgp_info_command(), rgp_check_command(), rgp_repair_command(),    rgp_export_command(),
          rgp_pack_command(),   agent_command(),    history_command(),   trace_pytorch_command(), trace_rgp_command(),
          trace_list_command(), show_command(),     report_command(),    compare_command(),       timeline_command(),
          mesh_command(),       doctor_command()};
}

}  // namespace rackgauge::cli
