#pragma once

#include "base/topology.h"
#include "bench/explain/counters.h"
#include "bench/explain/tcp_counters.h"
#include "load/thread_registry.h"
#include "sources/source.h"
#include "transport/transport.h"

namespace rackgauge {

struct CountedEnd {
  SystemFiles files;
  CpuList cpus;  // Of its workers.
  const Transport* transport = nullptr;
  std::string device;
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
  // The same, but only those that cost microseconds: the sockets' counts, and what the workers have used between
  // `first` and `latest`.
  std::vector<std::optional<double>> read_quickly(std::span<const ThreadUsage> first,
                                                  std::span<const ThreadUsage> latest);

 private:
  using Totals = std::map<std::string_view, std::optional<double>>;  // By the counters' names.

  static std::vector<std::optional<double>> in_order(Totals& totals);
  static void set_tcp(const TcpCounters::Totals& tcp, Totals& totals);
  void read_workers(const ThreadRegistry& workers, Totals& totals);
  void read_throttling(Totals& totals);
  void read_host(Totals& totals);
  void read_network(Totals& totals);
  std::optional<double> read_device(std::string_view name);

  const CountedEnd& end_;
  sources::ScrapeContext in_;
  std::vector<std::filesystem::path> quota_cgroups_;
  std::vector<std::string> port_folders_;
  std::optional<TcpCounters> tcp_;
};

}  // namespace rackgauge
