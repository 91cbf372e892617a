// Each target gives any bytes to one kind of parser, and passes on what that accepts as the program does. It fails by
// a sanitizer, or by any exception other than Error. seeds.py has examples of each one's input.
#pragma once

#include <string_view>

namespace rackgauge::fuzz {

void agent_messages(std::string_view input);
void amdgpu_files(std::string_view input);
void chrome_trace(std::string_view input);
void command_line(std::string_view input);
void control_protocol(std::string_view input);
void cpu_tables(std::string_view input);
void culprit_files(std::string_view input);
void ethtool_replies(std::string_view input);
void event_syntax(std::string_view input);
void host_file(std::string_view input);
void http_messages(std::string_view input);
void instruction_walk(std::string_view input);
void job_owners(std::string_view input);
void kernel_log(std::string_view input);
void launcher_output(std::string_view input);
void mesh_messages(std::string_view input);
void metric_expr(std::string_view input);
void node_check(std::string_view input);
void nvml_replies(std::string_view input);
void packed_recording(std::string_view input);
void perf_records(std::string_view input);
void perftest_handshake(std::string_view input);
void profiled_files(std::string_view input);
void saved_results(std::string_view input);
void scontrol_output(std::string_view input);
void ssh_output(std::string_view input);
void switch_map(std::string_view input);
void system_text(std::string_view input);
void textfile(std::string_view input);
void time_range(std::string_view input);
void ub_replies(std::string_view input);
void udp_reports(std::string_view input);
void units(std::string_view input);

}  // namespace rackgauge::fuzz
