#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "base/cgroup_limits.h"
#include "base/event.h"
#include "base/machine.h"
#include "bench/placement.h"
#include "bench/server/acceptor.h"
#include "bench/server/client_barrier.h"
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

// A server for one test, as the tools that the drop-in commands replace have. Its calls come from any thread.
struct SingleTest {
  unsigned clients = 1;  // They start together.
  std::string device;
  TransportOptions tuning;
  std::function<void(const control::Configure&)> admit;  // Throws to refuse.
  std::function<void(const Stranger&)> stranger;  // Only before the first client. Throws to stop waiting for one.
  std::function<void(const LinkFacts&)> connected;
  std::function<void(const std::string&)> show;
};

struct ServerOptions {
  std::string token;                        // Empty lets anyone in.
  CpuList cpus;                             // Empty leaves the choice to the server.
  Nanos timeout = kDefaultTimeout;          // For a client that is not in a step; during one, the client's own applies.
  LogLine log = [](const std::string&) {};  // Called from any thread.
  std::optional<SingleTest> single_test;
  std::function<void()> ready = [] {};  // Called once the server holds all that it needs to take a client.
};

// What a server's sessions share.
struct ServerResources {
  ServerResources(const Machine& this_machine, ServerOptions server_options)
      : machine(this_machine),
        options(std::move(server_options)),
        cpus(this_machine.topology),
        memory(CgroupLimits::read(this_machine.files).memory_bytes / 2),
        client_barrier(options.single_test ? options.single_test->clients : 0) {}

  const Machine& machine;
  const ServerOptions options;
  CpuLedger cpus;
  MemoryBudget memory;
  ClientBarrier client_barrier;
  Event news;  // A single test has failed, or all of its clients have finished.
  std::atomic<unsigned> finished = 0;
  std::atomic<bool> stopping = false;
};

}  // namespace rackgauge
