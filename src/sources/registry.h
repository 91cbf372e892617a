#pragma once

#include "sources/source.h"

namespace rackgauge::sources {

struct SourceInfo {
  std::string_view name;
  Source (*make)(const Settings&);
  std::string_view when_absent;
  // ScrapeContext it is costly or disturbs a device, so it is not read more often unless the user says so.
  Nanos least_period = 0;
};

std::span<const SourceInfo> all_sources();

// One source with all that it keeps. Use it from one thread at a time.
class Collector {
 public:
  Collector(const SourceInfo& info, const Settings& settings)
      : info_(info), source_(info.make(settings)), scrape_(settings.files) {}

  // A failure is a state of the sample.
  Sample collect();

 private:
  const SourceInfo& info_;
  Source source_;
  ScrapeContext scrape_;
  Costs costs_;
};

Source amdgpu(const Settings& settings);
Source cgroups(const Settings& settings);
Source cpu_metrics(const Settings& settings);
Source cpu_time(const Settings& settings);
Source disks(const Settings& settings);
Source energy(const Settings& settings);
Source ethtool(const Settings& settings);
Source frequency(const Settings& settings);
Source identity(const Settings& settings);
Source interrupts(const Settings& settings);
Source links(const Settings& settings);
Source load(const Settings& settings);
Source memory(const Settings& settings);
Source network(const Settings& settings);
Source numa(const Settings& settings);
Source nvidia(const Settings& settings);
Source pressure(const Settings& settings);
Source rdma(const Settings& settings);
Source sensors(const Settings& settings);
Source softirqs(const Settings& settings);
Source tcp(const Settings& settings);
Source ub(const Settings& settings);

}  // namespace rackgauge::sources
