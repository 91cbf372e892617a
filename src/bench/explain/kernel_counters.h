#pragma once

#include "base/topology.h"
#include "bench/explain/counters.h"
#include "load/roster.h"
#include "sources/source.h"

namespace rackgauge {

struct CountedEnd {
  SystemFiles files;
  CpuList cpus;  // Of its workers.
  bool uses_network = false;
  bool uses_rdma = false;
  std::string device;  // Empty for all.
  std::string metrics;
};

// What /proc and /sys say of an end's workers and its host.
class KernelCounters {
 public:
  explicit KernelCounters(const CountedEnd& end) : end_(end), in_(end.files) {}

  // Without values, and with the reasons that apply where read() gives none.
  EndCounters describe() const;
  // Running totals, in that order.
  std::vector<std::optional<double>> read(const Roster& workers);

 private:
  void read_workers(const Roster& workers, std::vector<std::optional<double>>& values);
  void read_host(std::vector<std::optional<double>>& values);
  void read_network(std::vector<std::optional<double>>& values);
  void read_rdma(std::vector<std::optional<double>>& values);

  const CountedEnd& end_;
  sources::Reading in_;
};

}  // namespace rackgauge
