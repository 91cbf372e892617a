#pragma once

#include "base/topology.h"
#include "bench/explain/counters.h"
#include "bench/explain/tcp_counters.h"
#include "load/thread_registry.h"
#include "sources/source.h"

namespace rackgauge {

struct CountedEnd {
  SystemFiles files;
  CpuList cpus;  // Of its workers.
  bool uses_network = false;
  bool uses_rdma = false;
  std::string device;  // Empty for all.
  std::string metrics;
  std::vector<int> tcp_sockets;
};

// What /proc and /sys say of an end's workers and its host.
class KernelCounters {
 public:
  explicit KernelCounters(const CountedEnd& end);

  // Without values, and with the reasons that apply where read() gives none.
  EndCounters describe() const;
  // Running totals, in that order.
  std::vector<std::optional<double>> read(const ThreadRegistry& workers);

 private:
  void read_workers(const ThreadRegistry& workers, std::vector<std::optional<double>>& values);
  void read_throttling(std::vector<std::optional<double>>& values);
  void read_host(std::vector<std::optional<double>>& values);
  void read_network(std::vector<std::optional<double>>& values);
  void read_rdma(std::vector<std::optional<double>>& values);

  const CountedEnd& end_;
  sources::Reading in_;
  std::vector<std::filesystem::path> quota_cgroups_;
  std::optional<TcpCounters> tcp_;
};

}  // namespace rackgauge
