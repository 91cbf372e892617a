#include "cli/commands.h"

#include "cli/old_command.h"

namespace rackgauge::cli {

// Until every command has a Definition.
inline Command adapt(Command command) { return command; }

std::vector<Command> all_commands() {
  return {adapt(bench_command()),      adapt(serve_command()),         adapt(cpu_command()),
          adapt(events_command()),     adapt(metrics_command()),       adapt(stat_command()),
          adapt(rgp_info_command()),   adapt(rgp_check_command()),     adapt(rgp_repair_command()),
          adapt(rgp_export_command()), adapt(rgp_pack_command()),      adapt(agent_command()),
          adapt(history_command()),    adapt(trace_pytorch_command()), adapt(trace_rgp_command()),
          adapt(trace_list_command()), adapt(report_command()),        adapt(compare_command()),
          adapt(timeline_command()),   adapt(mesh_command()),          adapt(doctor_command())};
}

}  // namespace rackgauge::cli
