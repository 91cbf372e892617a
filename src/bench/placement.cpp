#include "bench/placement.h"

#include <algorithm>
#include <bitset>
#include <tuple>

#include "inventory/numa_nodes.h"

namespace rackgauge {

CpuList share_of_cpus(const CpuList& cpus, const CpuLedger::CoreOf& core_of, size_t index, size_t count) {
  std::map<unsigned, size_t> places;  // Of the cores, in the order of their first CPUs.
  CpuList share;
  for (const unsigned cpu : cpus) {
    if (places.try_emplace(core_of(cpu), places.size()).first->second % count == index) share.push_back(cpu);
  }
  return share;
}

CpuLedger::CpuLedger(const Machine& machine, const CpuList& preferred)
    : CpuLedger(
          [&machine](unsigned cpu) { return machine.topology.core_of(cpu); },
          [nodes = inventory::NumaNodes(machine.files)](int node, unsigned cpu) { return nodes.distance(node, cpu); },
          preferred) {}

// One end while it is being placed.
struct CpuLedger::End {
  End(const CpuRequest& end_request, CpuList& end_cpus, const CpuLedger& ledger)
      : request(end_request), placed(end_cpus) {
    for (const unsigned cpu : request.cpus) {
      if (request.workers > 0) wanted.set(cpu);
      cores.push_back(ledger.core_of_(cpu));
      distances.push_back(request.numa_node ? ledger.distance_(*request.numa_node, cpu) : 0);
    }
  }

  bool complete() const { return placed.size() == request.workers; }

  const CpuRequest& request;
  CpuList& placed;
  std::vector<unsigned> cores;      // Of request.cpus.
  std::vector<unsigned> distances;  // Likewise.
  std::bitset<kMaxCpus> wanted;
  std::bitset<kMaxCpus> used;
};

// Whether the end could lose one of its free CPUs, and still have one for each worker.
bool CpuLedger::has_cpus_to_spare(const End& end) {
  const size_t free = std::ranges::count(end.request.cpus, 0, [&](unsigned cpu) { return workers_on_cpu_[cpu]; });
  return free > end.request.workers - end.placed.size();
}

void CpuLedger::place_next_worker(End& end, const End& other) {
  if (end.complete()) return;
  const CpuList& cpus = end.request.cpus;
  const bool other_has_less_choice = !other.complete() && other.wanted.count() < end.wanted.count();
  const bool other_is_short = other_has_less_choice && !has_cpus_to_spare(other);
  const auto cost = [&](size_t index) {
    const unsigned cpu = cpus[index];
    return std::tuple(other.used.test(cpu), workers_on_cpu_[cpu], other_is_short && other.wanted.test(cpu),
                      end.distances[index], other_has_less_choice && other.wanted.test(cpu), !preferred_.contains(cpu),
                      workers_on_core_[end.cores[index]]);
  };
  size_t best = end.request.exact ? end.placed.size() % cpus.size() : 0;
  for (size_t index = 1; !end.request.exact && index < cpus.size(); ++index) {
    if (cost(index) < cost(best)) best = index;
  }
  end.placed.push_back(cpus[best]);
  end.used.set(cpus[best]);
  adjust(cpus[best], 1);
}

void CpuLedger::adjust(unsigned cpu, int workers) {
  workers_on_cpu_[cpu] += workers;
  workers_on_core_[core_of_(cpu)] += workers;
}

CpuLedger::Lease::Lease(CpuLedger& ledger, const CpuRequest& client_request, const CpuRequest& server_request)
    : ledger_(ledger) {
  End client(client_request, placement_.client, ledger);
  End server(server_request, placement_.server, ledger);
  const std::scoped_lock lock(ledger.mutex_);
  while (client_request.exact && !client.complete()) ledger.place_next_worker(client, server);
  while (server_request.exact && !server.complete()) ledger.place_next_worker(server, client);
  End& first = client.wanted.count() <= server.wanted.count() ? client : server;
  End& second = &first == &client ? server : client;
  while (!first.complete() || !second.complete()) {
    ledger.place_next_worker(first, second);
    ledger.place_next_worker(second, first);
  }
}

CpuLedger::Lease::~Lease() {
  const std::scoped_lock lock(ledger_.mutex_);
  for (const unsigned cpu : placement_.client) ledger_.adjust(cpu, -1);
  for (const unsigned cpu : placement_.server) ledger_.adjust(cpu, -1);
}

bool CpuLedger::Lease::oversubscribed() const {
  const std::scoped_lock lock(ledger_.mutex_);
  const auto shared = [&](unsigned cpu) { return ledger_.workers_on_cpu_[cpu] > 1; };
  return std::ranges::any_of(placement_.client, shared) || std::ranges::any_of(placement_.server, shared);
}

}  // namespace rackgauge
