// The kernel's own tables and their limits: files, entropy, processes, and time spent in its run queues.
#include "sources/registry.h"
#include "sources/rows.h"

namespace rackgauge::sources {
namespace {

constexpr auto kSysctlFiles = std::to_array<FileRow>({
    {"sys/kernel/random/entropy_avail", {"node_entropy_available_bits", kGauge, "Entropy in the pool"}},
    {"sys/kernel/random/poolsize", {"node_entropy_pool_size_bits", kGauge, "The size of the pool"}},
    {"sys/kernel/hung_task_detect_count", {"node_kernel_hung_tasks_total", kCounter, "Tasks found to hang"}},
});

constexpr auto kFileTableColumns = std::to_array<Column>({
    {{"node_filefd_allocated", kGauge, "Files that are open"}},
    {},
    {{"node_filefd_maximum", kGauge, "The most that can be"}},
});

constexpr auto kProcessLimitFiles = std::to_array<FileRow>({
    {"sys/kernel/pid_max", {"node_processes_max_processes", kGauge, "The limit on process ids"}},
    {"sys/kernel/threads-max", {"node_processes_max_threads", kGauge, "The limit on threads"}},
});

// What follows "cpuN" in /proc/schedstat, the same in its versions 15 to 17.
constexpr auto kSchedstatColumns = std::to_array<Column>({
    {},
    {},
    {},
    {},
    {},
    {},
    {{"node_schedstat_running_seconds_total", kCounter, "Time in which each CPU ran a task"}, 1e9},
    {{"node_schedstat_waiting_seconds_total", kCounter, "Time that tasks waited for it"}, 1e9},
    {{"node_schedstat_timeslices_total", kCounter, "Times that it began to run a task"}},
});

void read_selinux(ScrapeContext& in) {
  if (!in.exists(in.sys, "fs")) return;
  const std::optional<double> enforces = in.number(in.sys, "fs/selinux/enforce");
  in.add({"node_selinux_enabled", kGauge, "Whether SELinux is on"}, enforces ? 1 : 0);
  in.add({"node_selinux_current_mode", kGauge, "1 enforcing, 0 permissive"}, enforces);
}

}  // namespace

void read_kernel(ScrapeContext& in) {
  add_files(in.proc, kSysctlFiles, {}, in);
  add_columns(in.text(in.proc, "sys/fs/file-nr"), kFileTableColumns, {}, in);
  read_selinux(in);
}

void read_schedstat(ScrapeContext& in) {
  for (std::string_view rest = in.text(in.proc, "schedstat"); !rest.empty();) {
    std::string_view line = take_line(rest);
    if (const std::string_view cpu = digits_after("cpu", take_word(line)); !cpu.empty())
      add_columns(line, kSchedstatColumns, {{"cpu", cpu}}, in);
  }
}

void read_processes(ScrapeContext& in) {
  // In /proc/PID/stat, counted from the state.
  constexpr size_t kThreadsField = 17;
  add_files(in.proc, kProcessLimitFiles, {}, in);
  // With hidepid only the user's own processes are seen, which would be a wrong count.
  if (!in.exists(in.proc, "1/stat")) return;
  std::map<std::string, double> states;
  double processes = 0;
  double threads = 0;
  for (const std::string& name : in.names_in(in.proc)) {
    if (!is_digit(name.front())) continue;
    // The command's name, in brackets before the state, may hold anything.
    std::string_view fields = in.text_once(in.proc, name, "/stat");
    fields.remove_prefix(fields.rfind(')') + 1);
    const std::optional<double> count = to_number(word_at(kThreadsField, fields));
    if (!count) continue;
    ++states[std::string(take_word(fields))];
    ++processes;
    threads += *count;
  }
  for (const auto& [state, count] : states)
    in.add({"node_processes_state", kGauge, "Processes in each state"}, {{"state", state}}, count);
  in.add({"node_processes_pids", kGauge, "Processes"}, processes);
  in.add({"node_processes_threads", kGauge, "Their threads"}, threads);
}

}  // namespace rackgauge::sources
