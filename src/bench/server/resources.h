#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "base/cgroup_limits.h"
#include "base/machine.h"
#include "bench/placement.h"
#include "bench/server/hooks.h"
#include "bench/workload.h"

namespace rackgauge {

// The memory that all clients together may make a server allocate.
class MemoryBudget {
 public:
  explicit MemoryBudget(uint64_t bytes) : total_(bytes) {}

  // One run's part of it. Throws if there is not that much left.
  class Share {
   public:
    Share(MemoryBudget& budget, const Workload& workload);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { budget_.used_ -= bytes_; }

   private:
    MemoryBudget& budget_;
    uint64_t bytes_;
  };

 private:
  uint64_t total_;
  std::atomic<uint64_t> used_ = 0;
};

struct ServerOptions {
  std::string token;                // Empty lets anyone in.
  CpuList cpus;                     // Empty leaves the choice to the server.
  Nanos timeout = kDefaultTimeout;  // For a client that is not in a step; during one, the client's own applies.
};

// What a server's sessions share.
struct ServerResources {
  ServerResources(const Machine& this_machine, ServerOptions server_options, ServerHooks& server_hooks)
      : machine(this_machine),
        options(std::move(server_options)),
        hooks(server_hooks),
        cpus(this_machine.topology),
        memory(CgroupLimits::read(this_machine.files).memory_bytes / 2) {}

  const Machine& machine;
  const ServerOptions options;
  ServerHooks& hooks;
  CpuLedger cpus;
  MemoryBudget memory;
};

}  // namespace rackgauge
