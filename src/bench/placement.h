// Which CPUs the workers of a run get.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "base/json/fields.h"
#include "base/machine.h"

namespace rackgauge {

// What one end asks for.
struct CpuRequest {
  unsigned workers = 0;
  CpuList cpus;                  // Best first.
  bool exact = false;            // Worker i must have cpus[i], starting over if there are too few.
  std::optional<int> numa_node;  // Unless `exact`, the CPUs nearest to it come first.
  RACKGAUGE_FIELDS(not_stored(workers), cpus, exact, if_set(numa_node))
};

struct Placement {
  CpuList client;  // One entry per worker.
  CpuList server;
};

// The CPUs of every `count`-th core, from the `index`-th on. Processes that share a host and know nothing of each
// other's runs stay apart if each prefers another index, and each has cores on every NUMA node.
CpuList share_of_cpus(const CpuList& cpus, const std::function<unsigned(unsigned cpu)>& core_of, size_t index,
                      size_t count);

// Places the workers of all the runs that a process knows of, so that they avoid each other.
class CpuLedger {
 public:
  using CoreOf = std::function<unsigned(unsigned cpu)>;
  using Distance = std::function<unsigned(int node, unsigned cpu)>;

  // Among CPUs that are equally free and near, the `preferred` ones come first.
  CpuLedger(CoreOf core_of, Distance distance, const CpuList& preferred = {})
      : core_of_(std::move(core_of)), distance_(std::move(distance)), preferred_(preferred.begin(), preferred.end()) {}
  explicit CpuLedger(const Machine& machine, const CpuList& preferred = {});

  // A run's hold on its CPUs.
  class Lease {
   public:
    // The two ends share a CPU only if there is no other way. Then a free CPU comes before a busy one, a CPU near the
    // end's NUMA node before a far one, and a free core before a second hardware thread. Worker i and its peer get
    // neighbouring CPUs.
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

  bool has_cpus_to_spare(const End& end);
  void place_next_worker(End& end, const End& other);
  void adjust(unsigned cpu, int workers);

  CoreOf core_of_;
  Distance distance_;
  std::set<unsigned> preferred_;
  std::mutex mutex_;
  std::map<unsigned, int> workers_on_cpu_;
  std::map<unsigned, int> workers_on_core_;
};

}  // namespace rackgauge
