// include/rackgauge/cpu.h, in terms of the rest.
#include <pthread.h>

#include <thread>

#include "cpu/count/counters.h"
#include "rackgauge/cpu.h"

namespace rackgauge {
namespace {

// Tells a forked child from its parent without a system call.
unsigned forks_so_far() {
  static unsigned forks = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

}  // namespace

CpuIdentity identify_cpu() {
  const cpu::CpuId id = cpu::CpuId::read({});
  return {id.vendor, id.family, id.model, id.stepping, std::string(cpu::Model::of(id).uarch)};
}

struct RegionCounter::State {
  explicit State(std::string_view events) : counters(catalog.get_list(events), cpu::Target::this_thread(), catalog) {}

  // Another thread's registers hold other counts.
  cpu::Counters& own_counters() {
    if (owner != std::this_thread::get_id() || forks != forks_so_far())
      throw Error("a RegionCounter is used by another thread or process than the one that made it");
    return counters;
  }

  cpu::Catalog catalog{{}};
  cpu::Counters counters;
  std::thread::id owner = std::this_thread::get_id();
  unsigned forks = forks_so_far();
};

RegionCounter::RegionCounter(std::string_view events) : state_(std::make_unique<State>(events)) {
  state_->counters.start();
}
RegionCounter::RegionCounter(RegionCounter&& other) noexcept = default;
RegionCounter& RegionCounter::operator=(RegionCounter&& other) noexcept = default;
RegionCounter::~RegionCounter() = default;

void RegionCounter::start() { state_->own_counters().skip(); }

std::vector<EventCount> RegionCounter::stop() {
  cpu::Counters& counters = state_->own_counters();
  counters.read();
  std::vector<EventCount> counts;
  for (const cpu::Figure& figure : counters.last_interval()) {
    counts.push_back({figure.name, figure.value, figure.running_share.value_or(0),
                      figure.obstacle ? figure.obstacle->cause + "; " + figure.obstacle->remedy : figure.note,
                      counters.was_read_directly(counts.size())});
  }
  return counts;
}

}  // namespace rackgauge
