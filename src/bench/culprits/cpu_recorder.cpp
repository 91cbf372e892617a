#include "bench/culprits/cpu_recorder.h"

#include "base/error.h"
#include "cpu/count/refusals.h"
#include "load/gap_detector.h"

namespace rackgauge {
namespace {

// With the ring of names, it is within the 516 KiB that any user may lock for each CPU.
constexpr size_t kCpuRingBytes = size_t{128} * 1024;
// About 500 records. Reading them stalls a worker that shares the CPU for some tens of microseconds.
constexpr uint32_t kBatchBytes = 16 * 1024;
// About as seldom as the kernel's tick, and in step with no round period.
constexpr Nanos kCpuSamplePeriod = 3'907 * kMicrosecond;

perf_event_attr attributes_for(CpuRecorder::Method method) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.watermark = 1;
  attributes.wakeup_watermark = kBatchBytes;
  if (method == CpuRecorder::Method::kSwitches) {
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.context_switch = 1;
  } else {
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.sample_period = kCpuSamplePeriod;
    attributes.exclude_idle = 1;
  }
  return attributes;
}

}  // namespace

CpuRecorder::CpuRecorder(const std::set<unsigned>& cpus, Method method, const Topology& topology,
                         std::optional<unsigned> spare_cpu)
    : attributes_(attributes_for(method)) {
  for (const unsigned cpu : cpus) {
    if (refusal_.empty()) open(cpu, 2 * GapDetector::capacity_for(cpus.size()));
  }
  if (cpus_.empty()) return;
  names_.prepare();
  thread_ = std::thread([this, &topology, spare_cpu] {
    try {
      if (spare_cpu) topology.prefer_for_this_thread(*spare_cpu);
      follow();
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
  });
}

// The host's first event for switches takes the kernel some 20 ms. It stays ready for a second after the last has been
// closed, so steps that follow each other pay that once. An event that was kept open would slow every switch meanwhile.
void CpuRecorder::open(unsigned cpu, size_t capacity) {
  const cpu::AttachPoint place{.cpu = static_cast<int>(cpu)};
  Fd event = cpu::open_recording_event(attributes_, place);
  if (!event.valid()) {
    const int error = errno;
    const cpu::Obstacle obstacle = cpu::explain_refusal(error, place, false, 1, SystemFiles());
    refusal_ = obstacle.code == cpu::Obstacle::Code::kForbidden
                   ? "naming processes needs a privilege: " + obstacle.remedy
                   : "naming processes needs perf events, which cannot be opened: " + errno_text(error);
    return;
  }
  std::optional<cpu::RecordRing> ring = cpu::RecordRing::map(event, kCpuRingBytes);
  if (!ring) {
    refusal_ = "naming processes needs more locked memory: raise ulimit -l, or kernel.perf_event_mlock_kb";
    return;
  }
  cpus_.push_back({cpu,
                   std::move(event),
                   std::move(*ring),
                   {monotonic_ns(), static_cast<Nanos>(attributes_.sample_period), capacity,
                    [this](pid_t pid, Nanos now) { return names_.identify(pid, now); }}});
}

void CpuRecorder::join() {
  stopping_.set();
  if (thread_.joinable()) thread_.join();
}

void CpuRecorder::follow() {
  constexpr int kLongestWaitMs = 1000;
  std::vector<pollfd> descriptors = {{stopping_.fd(), POLLIN, 0}};
  for (const RecordedCpu& cpu : cpus_) descriptors.push_back({cpu.event.get(), POLLIN, 0});
  // Not wait_for_any(): a step that Ctrl-C cuts short still gets its culprits.
  while (poll(descriptors.data(), descriptors.size(), kLongestWaitMs) >= 0 || errno == EINTR) {
    if (descriptors.front().revents != 0) return;
    drain();
  }
}

void CpuRecorder::drain() {
  std::set<pid_t> threads;
  if (const ThreadRegistry* const workers = workers_) {
    for (const ThreadUsage& thread : workers->threads()) threads.insert(thread.id);
  }
  names_.update();
  for (RecordedCpu& each : cpus_) {
    each.builder.begin_batch(threads);
    each.ring.drain([&](std::span<const std::byte> bytes) {
      if (const std::optional<cpu::Record> record = cpu::parse_record(bytes, attributes_)) each.builder.take(*record);
    });
  }
}

std::map<unsigned, Occupancy> CpuRecorder::finish() {
  join();
  if (failure_) std::rethrow_exception(failure_);
  std::map<unsigned, Occupancy> seen;
  if (cpus_.empty()) return seen;
  const Nanos end = monotonic_ns();
  drain();
  for (RecordedCpu& cpu : std::exchange(cpus_, {})) seen.emplace(cpu.number, std::move(cpu.builder).finish(end));
  return seen;
}

}  // namespace rackgauge
