// libFuzzer's entry points. RACKGAUGE_FUZZ_TARGET chooses the target.
#include <fmt/core.h>
#include <sys/time.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <random>

#include "base/environment.h"
#include "base/names.h"
#include "fuzz/edge_values.h"
#include "fuzz/targets.h"
#include "support/capture_checks.h"

namespace rackgauge::fuzz {
namespace {

// libFuzzer's own limits are in wall time, which a busy machine stretches.
constexpr time_t kCpuSecondsOfAnInput = 30;

struct Target {
  std::string_view name;
  void (*run)(std::string_view input);
  bool is_text = true;
};

// The three kinds of capture differ only in their seeds.
constexpr auto kTargets = std::to_array<Target>({{"agent-messages", agent_messages},
                                                 {"amdgpu-files", amdgpu_files, false},
                                                 {"chrome-trace", chrome_trace},
                                                 {"command-line", command_line},
                                                 {"control-protocol", control_protocol},
                                                 {"cpu-tables", cpu_tables},
                                                 {"culprit-files", culprit_files},
                                                 {"ethtool-replies", ethtool_replies, false},
                                                 {"event-syntax", event_syntax},
                                                 {"host-file", host_file},
                                                 {"http-messages", http_messages},
                                                 {"instruction-walk", instruction_walk, false},
                                                 {"job-owners", job_owners},
                                                 {"kernel-log", kernel_log},
                                                 {"launcher-output", launcher_output},
                                                 {"mesh-messages", mesh_messages},
                                                 {"metric-expr", metric_expr},
                                                 {"node-check", node_check},
                                                 {"nvml-replies", nvml_replies},
                                                 {"packed-recording", packed_recording, false},
                                                 {"perf-records", perf_records, false},
                                                 {"perftest-handshake", perftest_handshake, false},
                                                 {"profiled-files", profiled_files, false},
                                                 {"rdf", rgp::require_survival, false},
                                                 {"rgp", rgp::require_survival, false},
                                                 {"saved-results", saved_results},
                                                 {"scontrol-output", scontrol_output},
                                                 {"sqtt", rgp::require_survival, false},
                                                 {"ssh-output", ssh_output},
                                                 {"ub-replies", ub_replies, false},
                                                 {"udp-reports", udp_reports},
                                                 {"switch-map", switch_map},
                                                 {"system-text", system_text},
                                                 {"textfile", textfile},
                                                 {"time-range", time_range},
                                                 {"units", units}});

const Target& chosen() {
  static const Target& target = find_named(kTargets, environment("RACKGAUGE_FUZZ_TARGET"));
  return target;
}

}  // namespace
}  // namespace rackgauge::fuzz

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

// Given some damaged files, libelf 0.188 leaks its copy of the section names even though elf_end is called.
extern "C" const char* __lsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
  return "leak:libelf.so";
}

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  // libFuzzer takes SIGUSR1 as a request to finish, so `ulimit -St` sets the length of a run.
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  std::signal(SIGPROF, [](int) { std::abort(); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const itimerval limit{.it_value = {rackgauge::fuzz::kCpuSecondsOfAnInput, 0}};
  setitimer(ITIMER_PROF, &limit, nullptr);
  rackgauge::fuzz::chosen().run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  if (!rackgauge::fuzz::chosen().is_text || random() % 2 == 0) return LLVMFuzzerMutate(data, size, room);
  char* const text = reinterpret_cast<char*>(data);
  return rackgauge::fuzz::with_edge_value({text, size}, random).copy(text, room);
}
// NOLINTEND(readability-identifier-naming)
