#include "cpu/events/kernel_events.h"

#include <fnmatch.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

std::vector<KernelEvent> make_kernel_events() {
  constexpr uint32_t kHardware = PERF_TYPE_HARDWARE;
  constexpr uint32_t kSoftware = PERF_TYPE_SOFTWARE;
  std::vector<KernelEvent> events = {
      {"cycles", "cpu-cycles", kHardware, PERF_COUNT_HW_CPU_CYCLES, "Unhalted cycles"},
      {"instructions", "", kHardware, PERF_COUNT_HW_INSTRUCTIONS, "Instructions retired"},
      {"cache-references", "", kHardware, PERF_COUNT_HW_CACHE_REFERENCES,
       "Accesses to a cache; which one depends on the CPU"},
      {"cache-misses", "", kHardware, PERF_COUNT_HW_CACHE_MISSES,
       "Misses of the L3 on Intel, the L2 on Zen, the L1 on Arm"},
      {"branches", "branch-instructions", kHardware, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "Branches retired"},
      {"branch-misses", "", kHardware, PERF_COUNT_HW_BRANCH_MISSES, "Mispredicted branches"},
      {"bus-cycles", "", kHardware, PERF_COUNT_HW_BUS_CYCLES, "Cycles of the bus clock"},
      {"stalled-cycles-frontend", "idle-cycles-frontend", kHardware, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
       "Cycles stalled in the front end"},
      {"stalled-cycles-backend", "idle-cycles-backend", kHardware, PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
       "Cycles stalled in the back end"},
      {"ref-cycles", "", kHardware, PERF_COUNT_HW_REF_CPU_CYCLES, "Unhalted cycles of a clock that does not change"},
      {"cpu-clock", "", kSoftware, PERF_COUNT_SW_CPU_CLOCK, "Time on a CPU, by that CPU's clock"},
      {"task-clock", "", kSoftware, PERF_COUNT_SW_TASK_CLOCK, "Time on a CPU, by the task's clock"},
      {"page-faults", "faults", kSoftware, PERF_COUNT_SW_PAGE_FAULTS, "Page faults of both kinds"},
      {"context-switches", "cs", kSoftware, PERF_COUNT_SW_CONTEXT_SWITCHES, "Times that a thread left its CPU"},
      {"cpu-migrations", "migrations", kSoftware, PERF_COUNT_SW_CPU_MIGRATIONS,
       "Times that a thread moved to another CPU"},
      {"minor-faults", "", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MIN, "Page faults that needed no I/O"},
      {"major-faults", "", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MAJ, "Page faults that waited for I/O"},
      {"alignment-faults", "", kSoftware, PERF_COUNT_SW_ALIGNMENT_FAULTS,
       "Unaligned accesses that the kernel fixed up"},
      {"emulation-faults", "", kSoftware, PERF_COUNT_SW_EMULATION_FAULTS, "Instructions that the kernel emulated"},
      {"dummy", "", kSoftware, PERF_COUNT_SW_DUMMY, "Counts nothing"},
      {"cgroup-switches", "", kSoftware, PERF_COUNT_SW_CGROUP_SWITCHES, "Switches to a thread of another cgroup"}};

  // In the order of perf_hw_cache_id and perf_hw_cache_op_id. Not every cache is written to or prefetched into.
  constexpr auto kCaches = std::to_array<Named<std::string_view>>({{"l1-dcache", "lsp"},
                                                                   {"l1-icache", "lp"},
                                                                   {"llc", "lsp"},
                                                                   {"dtlb", "lsp"},
                                                                   {"itlb", "l"},
                                                                   {"branch", "l"},
                                                                   {"node", "lsp"}});
  constexpr auto kOperations =
      std::to_array<Named<std::string_view>>({{"load", "loads"}, {"store", "stores"}, {"prefetch", "prefetches"}});
  for (uint64_t cache = 0; cache < kCaches.size(); ++cache) {
    for (uint64_t operation = 0; operation < kOperations.size(); ++operation) {
      const auto [name, plural] = kOperations[operation];
      if (kCaches[cache].value.find(name.front()) == std::string_view::npos) continue;
      const std::string prefix = std::string(kCaches[cache].name) + '-';
      const uint64_t config = cache | operation << 8;
      const char* description = "The kernel's nearest event for this CPU, if it has one";
      events.push_back({prefix + std::string(plural), "", PERF_TYPE_HW_CACHE, config, description});
      events.push_back({prefix + std::string(name) + "-misses", "", PERF_TYPE_HW_CACHE,
                        config | PERF_COUNT_HW_CACHE_RESULT_MISS << 16, description});
    }
  }
  return events;
}

// Mounts tracefs without attaching it anywhere, so that the machine's mounts stay as they are.
Fd mount_tracefs() {
  const Fd context(static_cast<int>(syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  if (!context.valid() || syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0)
    return {};
  return Fd(static_cast<int>(syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, 0)));
}

}  // namespace

const std::vector<KernelEvent>& kernel_events() {
  static const std::vector<KernelEvent> events = make_kernel_events();
  return events;
}

Tracepoints::Tracepoints(const SystemFiles& files) {
  for (const char* place : {"kernel/tracing/events", "kernel/debug/tracing/events"}) {
    folder_ = files.sysfs / place;
    if (access(folder_.c_str(), X_OK) == 0) return;
  }
  if (files.sysfs == SystemFiles().sysfs) private_mount_ = mount_tracefs();
  folder_ = fmt::format("/proc/self/fd/{}/events", private_mount_.get());
  if (private_mount_.valid()) return;
  obstacle_ = {Obstacle::Code::kForbidden, "the kernel's list of tracepoints cannot be read",
               "run as root, or have tracefs mounted at /sys/kernel/tracing and readable by you"};
}

std::optional<Event> Tracepoints::find(const std::string& name) const {
  Event event{.description = "A tracepoint", .origin = "kernel", .obstacle = obstacle_};
  if (obstacle_) return event;
  for (std::string path : {name, to_lower(name)}) {
    path[path.find(':')] = '/';
    if (const std::optional<uint64_t> id = whole_number(SystemFiles{.sysfs = folder_}.read_sys(path + "/id"))) {
      event.encodings.push_back({"tracepoint", PERF_TYPE_TRACEPOINT, {*id}});
      return event;
    }
  }
  return std::nullopt;
}

std::optional<size_t> Tracepoints::field_offset(std::string name, std::string_view field) const {
  name[name.find(':')] = '/';
  // "field:pid_t pid;\toffset:24;\tsize:4;"
  const std::string format = SystemFiles{.sysfs = folder_}.read_sys(name + "/format");
  const std::string key = fmt::format(" {};\toffset:", field);
  const size_t found = format.find(key);
  if (found == std::string::npos) return std::nullopt;
  return whole_number(split(std::string_view(format).substr(found + key.size()), ';').front());
}

std::vector<std::string> Tracepoints::matching(const std::string& pattern) const {
  const std::string systems = pattern.substr(0, pattern.find(':'));
  std::vector<std::string> names;
  for (const std::string& system : names_in(folder_)) {
    if (fnmatch(systems.c_str(), system.c_str(), FNM_CASEFOLD) != 0) continue;
    for (const std::string& event : names_in(folder_ / system)) {
      const std::string name = fmt::format("{}:{}", system, event);
      if (fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0 &&
          access((folder_ / system / event / "id").c_str(), F_OK) == 0)
        names.push_back(name);
    }
  }
  return names;
}

}  // namespace rackgauge::cpu
