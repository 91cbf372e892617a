#include "bench/placement.h"

#include <algorithm>
#include <bitset>
#include <tuple>

namespace rackgauge {

// One end while it is being placed.
struct CpuLedger::End {
  End(const CpuRequest& end_request, CpuList& end_cpus, const CoreOf& core_of)
      : request(end_request), placed(end_cpus) {
    for (const unsigned cpu : request.cpus) {
      if (request.workers > 0) wanted.set(cpu);
      cores.push_back(core_of(cpu));
    }
  }

  bool complete() const { return placed.size() == request.workers; }

  const CpuRequest& request;
  CpuList& placed;
  std::vector<unsigned> cores;  // Of request.cpus.
  std::bitset<kMaxCpus> wanted;
  std::bitset<kMaxCpus> used;
};

void CpuLedger::place_next_worker(End& end, const End& other) {
  if (end.complete()) return;
  const CpuList& cpus = end.request.cpus;
  const bool other_has_less_choice = !other.complete() && other.wanted.count() < end.wanted.count();
  const auto cost = [&](size_t index) {
    const unsigned cpu = cpus[index];
    return std::tuple(other.used.test(cpu), workers_on_cpu_[cpu], other_has_less_choice && other.wanted.test(cpu),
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
  End client(client_request, placement_.client, ledger.core_of_);
  End server(server_request, placement_.server, ledger.core_of_);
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
