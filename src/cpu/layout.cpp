#include "cpu/layout.h"

#include <fmt/core.h>

#include <set>

#include "base/error.h"
#include "base/safe_text.h"

namespace rackgauge::cpu {
namespace {

std::string topology_file(unsigned cpu, std::string_view name) {
  return fmt::format("devices/system/cpu/cpu{}/topology/{}", cpu, name);
}

}  // namespace

Layout Layout::read(const SystemFiles& files) {
  const CpuList online = online_cpus(files);
  std::set<CpuList> cores;
  std::set<std::string> dies;
  std::set<std::string> packages;
  for (const unsigned cpu : online) {
    const std::string package = files.read_sys(topology_file(cpu, "physical_package_id"));
    if (package.empty()) continue;
    packages.insert(package);
    dies.insert(read_package_and_die(cpu, files));
    cores.insert(threads_of_core(cpu, files));
  }
  return {online,          read_cpu_list(files, "devices/system/cpu/present").size(), cores.size(), dies.size(),
          packages.size(), read_cpu_list(files, "devices/system/node/online").size()};
}

CpuList read_cpu_list(const SystemFiles& files, const std::filesystem::path& relative) {
  const std::string text = files.read_sys(relative);
  try {
    return text.empty() ? CpuList() : parse_cpu_list(text);
  } catch (const Error& error) {
    throw Error(terminal_text(fmt::format("{}: {}", (files.sysfs / relative).string(), error.what())), error.hint());
  }
}

CpuList online_cpus(const SystemFiles& files) { return read_cpu_list(files, "devices/system/cpu/online"); }

CpuList threads_of_core(unsigned cpu, const SystemFiles& files) {
  const CpuList threads = read_cpu_list(files, topology_file(cpu, "thread_siblings_list"));
  return threads.empty() ? CpuList{cpu} : threads;
}

std::string read_package_and_die(unsigned cpu, const SystemFiles& files) {
  return files.read_sys(topology_file(cpu, "physical_package_id")) + '/' + files.read_sys(topology_file(cpu, "die_id"));
}

bool smt_is_on(const SystemFiles& files) { return files.read_sys("devices/system/cpu/smt/active") == "1"; }

bool watchdog_is_on(const SystemFiles& files) { return files.read_proc("sys/kernel/nmi_watchdog") == "1"; }

}  // namespace rackgauge::cpu
