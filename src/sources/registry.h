#pragma once

#include "sources/source.h"

namespace rackgauge::sources {

struct SourceInfo {
  std::string_view name;
  Source (*make)(const Settings&);
  std::string_view when_absent;
  // Reading it is costly or disturbs a device, so it is not read more often unless the user says so.
  Nanos least_period = 0;
  // For a source that is slow by nature, and keeps a deadline of its own: how long a read may take, or 0 if it is off.
  Nanos (*longest_read)(const Settings&) = nullptr;
};

std::span<const SourceInfo> all_sources();

// One source with all that it keeps. Use it from one thread at a time.
class Collector {
 public:
  Collector(const SourceInfo& info, const Settings& settings)
      : info_(info), source_(info.make(settings)), scrape_(settings.files), layouts_(settings.layouts) {}

  // A failure is a state of the sample.
  Sample collect();

 private:
  const SourceInfo& info_;
  Source source_;
  ScrapeContext scrape_;
  Costs costs_;
  std::shared_ptr<LiveLayouts> layouts_;
  std::shared_ptr<const SeriesLayout> published_;
};

// The sources that have settings, or keep something from one sample to the next.
Source cgroups(const Settings& settings);
Source cpu_metrics(const Settings& settings);
Source cpu_time(const Settings& settings);
Source disks(const Settings& settings);
Source energy(const Settings& settings);
Source ethtool(const Settings& settings);
Source filesystems(const Settings& settings);
Source identity(const Settings& settings);
Source node_check(const Settings& settings);
Source nvidia(const Settings& settings);
Source os_info(const Settings& settings);
Source pods(const Settings& settings);
Source sensors(const Settings& settings);
Source system_clock(const Settings& settings);
Source systemd(const Settings& settings);
Source textfile(const Settings& settings);
Source xid(const Settings& settings);

Nanos longest_node_check(const Settings& settings);

void read_amdgpu(ScrapeContext& in);
void read_amdgpu_health(ScrapeContext& in);
void read_bonding(ScrapeContext& in);
void read_conntrack(ScrapeContext& in);
void read_edac(ScrapeContext& in);
void read_frequency(ScrapeContext& in);
void read_interrupts(ScrapeContext& in);
void read_ipv6(ScrapeContext& in);
void read_kernel(ScrapeContext& in);
void read_links(ScrapeContext& in);
void read_load(ScrapeContext& in);
void read_md(ScrapeContext& in);
void read_memory(ScrapeContext& in);
void read_netstat(ScrapeContext& in);
void read_network(ScrapeContext& in);
void read_nfs(ScrapeContext& in);
void read_numa(ScrapeContext& in);
void read_nvme(ScrapeContext& in);
void read_platform(ScrapeContext& in);
void read_pressure(ScrapeContext& in);
void read_processes(ScrapeContext& in);
void read_rdma(ScrapeContext& in);
void read_schedstat(ScrapeContext& in);
void read_sockets(ScrapeContext& in);
void read_softirqs(ScrapeContext& in);
void read_softnet(ScrapeContext& in);
void read_tcpstat(ScrapeContext& in);
void read_throttling(ScrapeContext& in);
void read_ub(ScrapeContext& in);

}  // namespace rackgauge::sources
