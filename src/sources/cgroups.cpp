#include <fnmatch.h>

#include <set>
#include <unordered_set>

#include "sources/jobs/slurm_job.h"
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr MetricFamily kCgroupCpu{"rackgauge_cgroup_cpu_seconds_total", kCounter, "CPU time of the cgroup"};
constexpr MetricFamily kThrottled{"rackgauge_cgroup_cpu_throttled_seconds_total", kCounter,
                                  "Time for which the cgroup was throttled by its CPU quota"};
constexpr MetricFamily kMemory{"rackgauge_cgroup_memory_bytes", kGauge, "Memory charged to the cgroup"};
constexpr MetricFamily kLimit{"rackgauge_cgroup_memory_limit_bytes", kGauge,
                              "The cgroup's memory limit, if it has one"};
constexpr MetricFamily kKills{"rackgauge_cgroup_oom_kills_total", kCounter,
                              "The cgroup's processes that the OOM killer ended"};
constexpr MetricFamily kTasks{"rackgauge_cgroup_tasks", kGauge, "Processes and threads in the cgroup"};
constexpr MetricFamily kRead{"rackgauge_cgroup_read_bytes_total", kCounter,
                             "Bytes that the cgroup read from each disk"};
constexpr MetricFamily kWritten{"rackgauge_cgroup_written_bytes_total", kCounter,
                                "Bytes that the cgroup wrote to each disk"};
constexpr MetricFamily kWaiting{"rackgauge_cgroup_pressure_waiting_seconds_total", kCounter,
                                "Time in which at least one of the cgroup's threads waited for the resource"};
constexpr MetricFamily kCgroupJob{"rackgauge_cgroup_job_info", kGauge, "The Slurm job that the cgroup belongs to"};

// Cgroup v1 writes nearly 2^63 for no limit.
constexpr double kNoLimit = 1e18;
constexpr size_t kMostCgroups = 1000;

// The kernel writes "(unknown)" for each hidden disk, such as the paths of an NVMe namespace.
bool is_disk_number(std::string_view word) { return !word.empty() && is_digit(word.front()); }

// Lines like "8:0 rbytes=10 wbytes=20". Linux 5.15 ends no line for a disk without figures: "7:1 8:0 rbytes=10".
void read_io(std::string_view rest, const std::string& name, ScrapeContext& in) {
  std::string_view device;
  for (std::string_view word; !(word = take_word(rest)).empty();) {
    if (word.find('=') == std::string_view::npos) device = word;
    const std::string_view key = take_until(word, '=');
    if ((key == "rbytes" || key == "wbytes") && is_disk_number(device))
      in.add(key == "rbytes" ? kRead : kWritten, {{"cgroup", name}, {"device", device}}, to_number(word));
  }
}

// Lines like "8:0 Read 10".
void read_blkio(std::string_view rest, const std::string& name, ScrapeContext& in) {
  while (!rest.empty()) {
    std::string_view line = take_line(rest);
    const std::string_view device = take_word(line);
    const std::string_view kind = take_word(line);
    if ((kind == "Read" || kind == "Write") && is_disk_number(device))
      in.add(kind == "Read" ? kRead : kWritten, {{"cgroup", name}, {"device", device}}, take_number(line));
  }
}

void read_unified(const std::string& mount, const std::string& name, bool with_cpu_time, ScrapeContext& in) {
  const std::string folder = mount + name + '/';
  const std::initializer_list<Label> labels = {{"cgroup", name}};
  const std::string_view cpu = in.text(folder, "cpu.stat");
  if (with_cpu_time) in.add(kCgroupCpu, labels, divided(number_after("usage_usec", cpu), 1e6));
  in.add(kThrottled, labels, divided(number_after("throttled_usec", cpu), 1e6));
  in.add(kMemory, labels, in.number(folder, "memory.current"));
  in.add(kLimit, labels, to_number(in.text(folder, "memory.max")));
  in.add(kKills, labels, number_after("oom_kill", in.text(folder, "memory.events")));
  in.add(kTasks, labels, in.number(folder, "pids.current"));
  read_io(in.text(folder, "io.stat"), name, in);
  for (const char* resource : {"cpu", "io", "memory"}) {
    in.add(kWaiting, {{"cgroup", name}, {"resource", resource}},
           pressure_total("some", in.text_if_any(folder, resource, ".pressure")));
  }
}

// Reads one sample, from whichever layout is mounted.
class CgroupReader {
 public:
  CgroupReader(std::span<const std::string> patterns, ScrapeContext& in) : patterns_(patterns), in_(in) {}

  void read() {
    // Below the root of version 2, a folder with a controller's name is just a cgroup.
    if (!in_.exists(root_, "/cgroup.controllers")) {
      hierarchies_ = in_.recent_names_in(root_, true);
      read_version_1();
    }
    // Where both versions are mounted, each controller is in one of them, but both keep the CPU time.
    const bool is_hybrid = has_version_1_ || std::ranges::count(hierarchies_, "unified") > 0;
    const std::string mount = is_hybrid ? root_ + "/unified" : root_;
    for (const std::string& name : match(mount)) read_unified(mount, name, !timed_.contains(name), in_);
    for (const std::string& name : in_jobs_) {
      const SlurmJob job = SlurmJob::of_cgroup(*SlurmCgroup::of_path(name), in_);
      in_.add(kCgroupJob, {{"cgroup", name}, {"slurm_job", job.id}, {"slurm_sluid", job.sluid}}, 1);
    }
  }

 private:
  std::vector<std::string> match(const std::string& mount) {
    std::vector<std::string> names = matching_cgroups(mount, patterns_, in_);
    for (const std::string& name : names) {
      if (SlurmCgroup::of_path(name) && in_.exists(mount, name)) in_jobs_.insert(name);
    }
    return names;
  }

  // A hierarchy's folder is named after its controllers, as in "cpu,cpuacct". Links such as "cpu" may be missing.
  void for_each_cgroup(std::string_view controller, const auto& visit) {
    const auto hierarchy =
        std::ranges::find_if(hierarchies_, [&](const std::string& folder) { return has_item(folder, controller); });
    if (hierarchy == hierarchies_.end()) return;
    has_version_1_ = true;
    const std::string mount = root_ + '/' + *hierarchy;
    for (const std::string& name : match(mount)) visit(name, fmt::format("{}{}/{}.", mount, name, controller));
  }

  void read_version_1() {
    for_each_cgroup("cpuacct", [&](const std::string& name, const std::string& files) {
      const std::optional<double> usage = in_.number(files, "usage");
      if (usage) timed_.insert(name);
      in_.add(kCgroupCpu, {{"cgroup", name}}, divided(usage, 1e9));
    });
    for_each_cgroup("cpu", [&](const std::string& name, const std::string& files) {
      in_.add(kThrottled, {{"cgroup", name}}, divided(number_after("throttled_time", in_.text(files, "stat")), 1e9));
    });
    for_each_cgroup("memory", [&](const std::string& name, const std::string& files) {
      in_.add(kMemory, {{"cgroup", name}}, in_.number(files, "usage_in_bytes"));
      if (const std::optional<double> limit = in_.number(files, "limit_in_bytes"); limit < kNoLimit)
        in_.add(kLimit, {{"cgroup", name}}, limit);
      in_.add(kKills, {{"cgroup", name}}, number_after("oom_kill", in_.text(files, "oom_control")));
    });
    for_each_cgroup("pids", [&](const std::string& name, const std::string& files) {
      in_.add(kTasks, {{"cgroup", name}}, in_.number(files, "current"));
    });
    for_each_cgroup("blkio", [&](const std::string& name, const std::string& files) {
      read_blkio(in_.text(files, "throttle.io_service_bytes_recursive"), name, in_);
    });
  }

  std::span<const std::string> patterns_;
  ScrapeContext& in_;
  const std::string root_ = in_.sys + "fs/cgroup";
  std::vector<std::string> hierarchies_;
  bool has_version_1_ = false;
  std::set<std::string> timed_;    // The cgroups whose CPU time version 1 gave.
  std::set<std::string> in_jobs_;  // Those that are a Slurm job's, or inside one.
};

}  // namespace

std::vector<std::string> matching_cgroups(const std::string& mount, std::span<const std::string> patterns,
                                          ScrapeContext& in) {
  std::vector<std::string> all;
  std::unordered_set<std::string> seen;
  for (std::string_view rest : patterns) {
    std::vector<std::string> found = {""};
    while (!rest.empty()) {
      const std::string level(take_until(rest, '/'));
      if (level.empty()) continue;
      std::vector<std::string> below;
      for (const std::string& parent : found) {
        const bool is_wild = level.find_first_of("*?[") != std::string::npos;
        // The top level seldom changes. Below it, a job's cgroup must be seen at once.
        const bool is_top = parent.empty() && level == "*";
        for (const std::string& name : is_top    ? in.recent_names_in(mount, true)
                                       : is_wild ? in.folders_in(mount, parent)
                                                 : std::vector{level}) {
          if (fnmatch(level.c_str(), name.c_str(), FNM_NOESCAPE) == 0)
            below.push_back(fmt::format("{}/{}", parent, name));
        }
      }
      found = std::move(below);
    }
    for (const std::string& name : found) {
      if (seen.insert(name).second) all.push_back(name.empty() ? "/" : name);
    }
  }
  if (all.size() > kMostCgroups) {
    in.note(SourceState::kFailed,
            fmt::format("{} cgroups match, and only {} are read; narrow --cgroup", all.size(), kMostCgroups));
    all.resize(kMostCgroups);
  }
  return all;
}

Source cgroups(const Settings& settings) {
  return [patterns = settings.cgroups.empty() ? std::vector<std::string>{"*"} : settings.cgroups](ScrapeContext& in) {
    CgroupReader(patterns, in).read();
  };
}

}  // namespace rackgauge::sources
