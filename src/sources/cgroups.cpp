#include <fnmatch.h>

#include <set>
#include <unordered_set>

#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr MetricFamily kCgroupCpu{"rackgauge_cgroup_cpu_seconds_total", kCounter, "CPU time of the cgroup"};
constexpr MetricFamily kThrottled{"rackgauge_cgroup_cpu_throttled_seconds_total", kCounter,
                                  "Time held back by its quota"};
constexpr MetricFamily kMemory{"rackgauge_cgroup_memory_bytes", kGauge, "Memory charged to the cgroup"};
constexpr MetricFamily kLimit{"rackgauge_cgroup_memory_limit_bytes", kGauge, "Its limit, if it has one"};
constexpr MetricFamily kKills{"rackgauge_cgroup_oom_kills_total", kCounter, "Processes ended for lack of memory"};
constexpr MetricFamily kTasks{"rackgauge_cgroup_tasks", kGauge, "Its processes and threads"};
constexpr MetricFamily kRead{"rackgauge_cgroup_read_bytes_total", kCounter, "Bytes that it read from each disk"};
constexpr MetricFamily kWritten{"rackgauge_cgroup_written_bytes_total", kCounter, "Bytes that it wrote to each disk"};
constexpr MetricFamily kWaiting{"rackgauge_cgroup_pressure_waiting_seconds_total", kCounter,
                                "Time in which one of its threads waited for the resource"};

// Cgroup v1 writes nearly 2^63 for no limit.
constexpr double kNoLimit = 1e18;
constexpr size_t kMostCgroups = 1000;

void read_io(std::string_view rest, const std::string& name, ScrapeContext& in) {
  while (!rest.empty()) {
    std::string_view line = take_line(rest);
    const std::string_view device = take_word(line);
    for (std::string_view pair; !(pair = take_word(line)).empty();) {
      const std::string_view key = take_until(pair, '=');
      if (key != "rbytes" && key != "wbytes") continue;
      in.add(key == "rbytes" ? kRead : kWritten, {{"cgroup", name}, {"device", device}}, to_number(pair));
    }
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

// Returns the cgroups whose CPU time it gave.
std::set<std::string> read_version_1(const std::string& mounts, std::span<const std::string> patterns,
                                     ScrapeContext& in) {
  std::set<std::string> timed;
  for (const std::string& name : matching_cgroups(mounts + "/cpuacct", patterns, in)) {
    const std::optional<double> usage = in.number(mounts, "/cpuacct", name, "/cpuacct.usage");
    if (usage) timed.insert(name);
    in.add(kCgroupCpu, {{"cgroup", name}}, divided(usage, 1e9));
    in.add(kThrottled, {{"cgroup", name}},
           divided(number_after("throttled_time", in.text(mounts, "/cpu", name, "/cpu.stat")), 1e9));
  }
  for (const std::string& name : matching_cgroups(mounts + "/memory", patterns, in)) {
    const std::string folder = fmt::format("{}/memory{}/memory.", mounts, name);
    in.add(kMemory, {{"cgroup", name}}, in.number(folder, "usage_in_bytes"));
    if (const std::optional<double> limit = in.number(folder, "limit_in_bytes"); limit < kNoLimit)
      in.add(kLimit, {{"cgroup", name}}, limit);
    in.add(kKills, {{"cgroup", name}}, number_after("oom_kill", in.text(folder, "oom_control")));
  }
  return timed;
}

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
        for (const std::string& name : is_wild ? in.folders_in(mount, parent) : std::vector{level}) {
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
    std::string mount = in.sys + "fs/cgroup";
    // Where both versions are mounted, each controller is in one of them, but both keep the CPU time.
    std::set<std::string> timed;
    if (access((mount + "/cpuacct").c_str(), F_OK) == 0) {
      timed = read_version_1(mount, patterns, in);
      mount += "/unified";
    }
    for (const std::string& name : matching_cgroups(mount, patterns, in))
      read_unified(mount, name, !timed.contains(name), in);
  };
}

}  // namespace rackgauge::sources
