#pragma once

#include "base/system_files.h"
#include "base/topology.h"

namespace rackgauge::cpu {

// How the online CPUs make up cores and packages, from sysfs. What it does not tell is 0.
struct Layout {
  static Layout read(const SystemFiles& files);

  CpuList online;
  size_t present = 0;
  size_t cores = 0;
  size_t dies = 0;
  size_t packages = 0;
  size_t numa_nodes = 0;
};

// A sysfs file that lists CPUs or nodes; empty if it is missing or empty.
CpuList read_cpu_list(const SystemFiles& files, const std::filesystem::path& relative);
CpuList online_cpus(const SystemFiles& files);
CpuList threads_of_core(unsigned cpu, const SystemFiles& files);
std::string read_package_and_die(unsigned cpu, const SystemFiles& files);
bool smt_is_on(const SystemFiles& files);
// The NMI watchdog keeps a counter on each CPU for itself.
bool watchdog_is_on(const SystemFiles& files);

}  // namespace rackgauge::cpu
