#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

template <void (*kReader)(ScrapeContext&)>
Source stateless(const Settings& /*settings*/) {
  return kReader;
}

constexpr auto kSources = std::to_array<SourceInfo>({
    {"identity", identity, ""},
    {"os", os_info, "there is no os-release file and no DMI table", kMinute},
    {"time", system_clock, "a copy of /proc has no clock", 5 * kSecond},
    {"kernel", stateless<read_kernel>, "there is no /proc/sys", 5 * kSecond},
    {"cpu", cpu_time, "there is no /proc/stat"},
    {"frequency", stateless<read_frequency>, "no cpufreq driver is loaded, as is usual in a virtual machine"},
    {"throttling", stateless<read_throttling>, "the CPUs count no throttling and have no governor", 5 * kSecond},
    {"pmu", cpu_metrics, "no metric can be counted", 100 * kMillisecond},
    {"load", stateless<read_load>, "there is no /proc/loadavg"},
    {"pressure", stateless<read_pressure>, "the kernel keeps no pressure figures; boot it with psi=1"},
    {"schedstat", stateless<read_schedstat>, "the kernel was built without CONFIG_SCHEDSTATS", 5 * kSecond},
    {"processes", stateless<read_processes>, "there is no process", 30 * kSecond},
    {"memory", stateless<read_memory>, "there is no /proc/meminfo"},
    {"numa", stateless<read_numa>, "the kernel has no NUMA nodes"},
    {"edac", stateless<read_edac>, "no EDAC driver is loaded, as is usual in a virtual machine", 5 * kSecond},
    {"disks", disks, "there is no disk"},
    {"filesystems", filesystems, "no filesystem is mounted", 5 * kSecond},
    {"md", stateless<read_md>, "there is no software RAID", 5 * kSecond},
    {"nvme", stateless<read_nvme>, "there is no NVMe controller", 15 * kSecond},
    {"nfs", stateless<read_nfs>, "neither NFS's client nor its server is loaded", 5 * kSecond},
    {"interrupts", stateless<read_interrupts>, "there is no /proc/interrupts", 5 * kSecond},
    {"softirqs", stateless<read_softirqs>, "there is no /proc/softirqs"},
    {"network", stateless<read_network>, "there is no /proc/net/dev"},
    {"links", stateless<read_links>, "there is no network device", 5 * kSecond},
    {"bonding", stateless<read_bonding>, "there is no bond", 5 * kSecond},
    {"softnet", stateless<read_softnet>, "there is no /proc/net/softnet_stat"},
    {"tcp", stateless<read_netstat>, "there is no /proc/net/snmp"},
    {"ipv6", stateless<read_ipv6>, "IPv6 is off", 5 * kSecond},
    {"sockets", stateless<read_sockets>, "there is no /proc/net/sockstat", 5 * kSecond},
    {"tcpstat", stateless<read_tcpstat>, "there is no /proc/net/tcp", 2 * kMinute},
    {"conntrack", stateless<read_conntrack>, "connection tracking is not loaded", 5 * kSecond},
    {"ethtool", ethtool, "no network device has statistics", 5 * kSecond},
    {"rdma", stateless<read_rdma>, "there is no RDMA device"},
    {"ub", stateless<read_ub>, "there is no UnifiedBus device"},
    {"cgroups", cgroups, "no cgroup matches; choose some with --cgroup"},
    {"sensors", sensors, "there is no temperature or power sensor", kSecond},
    {"platform", stateless<read_platform>, "there is no power supply, cooling device or watchdog", 15 * kSecond},
    {"energy", energy, "there is no RAPL counter"},
    {"amdgpu", stateless<read_amdgpu>, "there is no AMD GPU"},
    {"amdgpu-health", stateless<read_amdgpu_health>, "there is no AMD GPU", 5 * kSecond},
    {"nvidia", nvidia, "there is no NVIDIA GPU"},
    {"xid", xid, "there is no NVIDIA GPU"},
    {"pods", pods, "there is no kubelet", 5 * kSecond},
    {"check", node_check, "this source is off; --check turns it on", kMinute, longest_node_check},
    {"systemd", systemd, "systemd does not run here", 15 * kSecond},
    // Last, so that it knows the names of the others' series from its first sample on.
    {"textfile", textfile, "no directory is named; --textfile-dir names one", 5 * kSecond},
});

}  // namespace

std::span<const SourceInfo> all_sources() { return kSources; }

Sample Collector::collect() {
  const Nanos start = monotonic_ns();
  const Nanos unix_start = unix_ns();
  const Nanos cpu_start = read_system_clock(CLOCK_THREAD_CPUTIME_ID);
  try {
    source_(scrape_);
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    scrape_.note(SourceState::kFailed,
                 fmt::format("{}{}{}", error.what(), error.hint().empty() ? "" : "; ", error.hint()));
  }
  Sample sample = scrape_.finish();
  if (sample.layout != published_) layouts_->set(info_.name, published_ = sample.layout);
  if (sample.state == SourceState::kAbsent && sample.reason.empty()) sample.reason = info_.when_absent;
  sample.source = info_.name;
  sample.monotonic_ns = start;
  sample.unix_ns = unix_start;
  sample.costs = costs_ = {.samples = costs_.samples + 1,
                           .errors = sample.costs.errors,
                           .cpu_ns = costs_.cpu_ns + read_system_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_start,
                           .last_duration_ns = monotonic_ns() - start};
  return sample;
}

}  // namespace rackgauge::sources
