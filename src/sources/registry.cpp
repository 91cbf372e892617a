#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

template <void (*kReader)(ScrapeContext&)>
Source stateless(const Settings& /*settings*/) {
  return kReader;
}

constexpr auto kSources = std::to_array<SourceInfo>({
    {"identity", identity, ""},
    {"cpu", cpu_time, "there is no /proc/stat"},
    {"frequency", stateless<read_frequency>, "no cpufreq driver is loaded, as is usual in a virtual machine"},
    {"pmu", cpu_metrics, "no metric can be counted", 100 * kMillisecond},
    {"load", stateless<read_load>, "there is no /proc/loadavg"},
    {"pressure", stateless<read_pressure>, "the kernel keeps no pressure figures; boot it with psi=1"},
    {"memory", stateless<read_memory>, "there is no /proc/meminfo"},
    {"numa", stateless<read_numa>, "the kernel has no NUMA nodes"},
    {"disks", stateless<read_disks>, "there is no disk"},
    {"interrupts", stateless<read_interrupts>, "there is no /proc/interrupts", 5 * kSecond},
    {"softirqs", stateless<read_softirqs>, "there is no /proc/softirqs"},
    {"network", stateless<read_network>, "there is no /proc/net/dev"},
    {"links", stateless<read_links>, "there is no network device", 5 * kSecond},
    {"tcp", stateless<read_tcp>, "there is no /proc/net/snmp"},
    {"ethtool", ethtool, "no network device has statistics", 5 * kSecond},
    {"rdma", stateless<read_rdma>, "there is no RDMA device"},
    {"ub", stateless<read_ub>, "there is no UnifiedBus device"},
    {"cgroups", cgroups, "no cgroup matches; choose some with --cgroup"},
    {"sensors", stateless<read_sensors>, "there is no temperature or power sensor", kSecond},
    {"energy", energy, "there is no RAPL counter"},
    {"amdgpu", stateless<read_amdgpu>, "there is no AMD GPU"},
    {"amdgpu-health", stateless<read_amdgpu_health>, "there is no AMD GPU", 5 * kSecond},
    {"nvidia", nvidia, "there is no NVIDIA GPU"},
    {"xid", xid, "there is no NVIDIA GPU"},
    {"pods", pods, "there is no kubelet", 5 * kSecond},
    {"check", node_check, "it is off; --check turns it on", kMinute, longest_node_check},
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
