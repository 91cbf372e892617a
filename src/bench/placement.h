// Which CPUs the workers of a run get.
#pragma once

#include <map>
#include <mutex>

#include "base/json/fields.h"
#include "base/topology.h"

namespace rackgauge {

// What one end asks for.
struct CpuRequest {
  unsigned workers = 0;
  CpuList cpus;        // Best first.
  bool exact = false;  // Worker i must have cpus[i], starting over if there are too few.
  RACKGAUGE_FIELDS(not_stored(workers), cpus, exact)
};

struct Placement {
  CpuList client;  // One entry per worker.
  CpuList server;
};

// Places the workers of all the runs that a process knows of, so that they avoid each other.
class CpuLedger {
 public:
  using CoreOf = std::function<unsigned(unsigned cpu)>;

  explicit CpuLedger(CoreOf core_of) : core_of_(std::move(core_of)) {}
  explicit CpuLedger(const Topology& topology)
      : core_of_([&topology](unsigned cpu) { return topology.core_of(cpu); }) {}

  // A run's hold on its CPUs.
  class Lease {
   public:
    // The two ends share a CPU only if there is no other way. Then a free CPU comes before a busy one,
    // and a free core before a second hardware thread. Worker i and its peer get neighbouring CPUs.
    Lease(CpuLedger& ledger, const CpuRequest& client, const CpuRequest& server);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    const Placement& placement() const { return placement_; }

    // Whether any of its workers shares a CPU right now, with this run's workers or another's.
    bool oversubscribed() const;

   private:
    CpuLedger& ledger_;
    Placement placement_;
  };

 private:
  struct End;

  void place_next_worker(End& end, const End& other);
  void adjust(unsigned cpu, int workers);

  CoreOf core_of_;
  std::mutex mutex_;
  std::map<unsigned, int> workers_on_cpu_;
  std::map<unsigned, int> workers_on_core_;
};

}  // namespace rackgauge
