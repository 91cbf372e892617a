#include "bench/culprits/switch_recorder.h"

#include "load/gap_detector.h"

namespace rackgauge {

SwitchRecorder::SwitchRecorder(const std::set<unsigned>& cpus, const Topology& topology,
                               std::optional<unsigned> spare_cpu) {
  const size_t capacity = 2 * GapDetector::capacity_for(cpus.size());
  const auto identify = [this](pid_t pid, Nanos now) { return events_.identify(pid, now); };
  for (const unsigned cpu : cpus) {
    std::optional<SwitchRing> ring = events_.start(cpu, refusal_);
    if (!ring) break;
    cpus_.push_back({std::move(*ring), {monotonic_ns(), capacity, identify}});
  }
  if (cpus_.empty()) return;
  events_.prepare_names();
  thread_ = std::thread([this, &topology, spare_cpu] {
    try {
      if (spare_cpu) topology.prefer_for_this_thread(*spare_cpu);
      follow();
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
  });
}

SwitchRecorder::~SwitchRecorder() {
  join();
  for (RecordedCpu& cpu : cpus_) events_.stop(std::move(cpu.ring));
}

void SwitchRecorder::join() {
  stopping_.set();
  if (thread_.joinable()) thread_.join();
}

void SwitchRecorder::follow() {
  constexpr int kLongestWaitMs = 1000;
  std::vector<pollfd> descriptors = {{stopping_.fd(), POLLIN, 0}};
  for (const RecordedCpu& cpu : cpus_) descriptors.push_back({cpu.ring.event.get(), POLLIN, 0});
  // Not wait_for_any(): a step that Ctrl-C cuts short still gets its culprits.
  while (poll(descriptors.data(), descriptors.size(), kLongestWaitMs) >= 0 || errno == EINTR) {
    if (descriptors.front().revents != 0) return;
    drain();
  }
}

void SwitchRecorder::drain() {
  std::set<pid_t> threads;
  if (const ThreadRegistry* const workers = workers_) {
    for (const ThreadUsage& thread : workers->threads()) threads.insert(thread.id);
  }
  events_.update_names();
  for (RecordedCpu& cpu : cpus_) {
    cpu.builder.begin_batch(threads);
    cpu.ring.drain([&](const cpu::Record& record) { cpu.builder.take(record); });
  }
}

std::map<unsigned, Occupancy> SwitchRecorder::finish() {
  join();
  if (failure_) std::rethrow_exception(failure_);
  std::map<unsigned, Occupancy> seen;
  if (cpus_.empty()) return seen;
  const Nanos end = monotonic_ns();
  drain();
  for (RecordedCpu& cpu : std::exchange(cpus_, {})) {
    seen.emplace(cpu.ring.cpu, std::move(cpu.builder).finish(end));
    events_.stop(std::move(cpu.ring));
  }
  return seen;
}

}  // namespace rackgauge
