#include "profile/record/recorder.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>

#include <bit>
#include <cerrno>
#include <set>

#include "base/units.h"
#include "cpu/count/refusals.h"
#include "profile/plan.h"

namespace rackgauge::profile {
namespace {

// A ring should last as long as a busy machine may keep us from emptying it.
constexpr uint64_t kRingsEmptiedPerSecond = 32;
constexpr uint64_t kBytesOfPlainRecord = 64;
constexpr uint64_t kSmallestStackCopy = 8 * kKiB;
constexpr uint64_t kSmallestRing = 64 * kKiB;
constexpr uint64_t kLargestRing = 16 * kMiB;
constexpr uint64_t kAllRings = 256 * kMiB;

bool has_stacks(const Stream& stream) { return (stream.group.front().sample_type & PERF_SAMPLE_STACK_USER) != 0; }

uint64_t records_held(const Stream& stream) {
  return std::max<uint64_t>(stream.records_per_s / kRingsEmptiedPerSecond, 16);
}

uint64_t wanted_ring_bytes(const Stream& stream) {
  return std::min(kLargestRing,
                  std::bit_ceil(records_held(stream) * (has_stacks(stream) ? kLargestStackCopy : kBytesOfPlainRecord)));
}

size_t cpus_of(const Stream& stream) {
  std::set<int> cpus;
  for (const cpu::AttachPoint& place : stream.places) cpus.insert(place.cpu);
  return cpus.size();
}

// The words of a leader's read(), in a group's format. All are 0 if it fails.
struct LeaderTotals {
  LeaderTotals(int leader, const Stream& stream) {
    const uint64_t format = stream.group.front().read_format;
    std::vector<uint64_t> words(2 + 2 * stream.group.size());
    if (read(leader, words.data(), words.size() * sizeof words[0]) < 0) return;
    const size_t value = (format & PERF_FORMAT_TOTAL_TIME_ENABLED) != 0 ? 2 : 1;
    if (value == 2) enabled = static_cast<Nanos>(words[1]);
    if ((format & cpu::kFormatLost) != 0) lost = words[value + 1];
  }

  Nanos enabled = 0;
  uint64_t lost = 0;
};

}  // namespace

Recorder::Recorder(std::vector<Stream> streams, std::optional<uint64_t> stack_bytes, const SystemFiles& files)
    : streams_(std::move(streams)), wakeups_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!wakeups_.valid()) throw errno_error("cannot wait for samples", "raise ulimit -n");
  uint64_t wanted = 0;
  for (const Stream& stream : streams_) wanted += wanted_ring_bytes(stream) * cpus_of(stream);
  // What is left of a user's allowance shows only by trying.
  for (uint64_t divisor = std::bit_ceil((wanted + kAllRings - 1) / kAllRings); divisor <= kLargestRing / kSmallestRing;
       divisor *= 2) {
    const bool has_opened = std::ranges::all_of(streams_, [&](Stream& stream) {
      uint64_t ring = std::max(wanted_ring_bytes(stream) / divisor, kSmallestRing);
      if (has_stacks(stream)) {
        const uint64_t copy = stack_bytes.value_or(std::max(ring / records_held(stream), kSmallestStackCopy));
        stream.group.front().sample_stack_user =
            std::min(copy, kLargestStackCopy) / sizeof(uint64_t) * sizeof(uint64_t);
        ring = std::max(ring, std::bit_ceil(4 * uint64_t{stream.group.front().sample_stack_user}));
      }
      return open(stream, ring, files);
    });
    if (has_opened) return;
    rings_.clear();
    events_.clear();
  }
  throw Error("this user may not lock enough memory for the kernel's ring buffers",
              "end other profilers, or raise ulimit -l or kernel.perf_event_mlock_kb");
}

bool Recorder::open(Stream& stream, size_t ring_bytes, const SystemFiles& files) {
  stream.group.front().watermark = 1;
  stream.group.front().wakeup_watermark = static_cast<uint32_t>(ring_bytes / 4);
  const auto open_on = [&](perf_event_attr& attributes, cpu::AttachPoint place, int leader) {
    const int event = events_.emplace_back(cpu::open_recording_event(attributes, place, leader)).get();
    // A thread may have ended since it was listed.
    if (event >= 0 || errno == ESRCH) return event;
    const int error = errno;
    size_t descriptors = 0;
    for (const Stream& one : streams_) descriptors += one.places.size() * one.group.size();
    events_.clear();
    const cpu::Obstacle obstacle =
        cpu::explain_refusal(error, place, attributes.exclude_kernel != 0, descriptors, files);
    throw Error("cannot sample: " + obstacle.cause, obstacle.remedy);
  };
  for (const cpu::AttachPoint place : stream.places) {
    const int leader = open_on(stream.group.front(), place, -1);
    if (leader < 0) continue;
    const auto cpu = static_cast<unsigned>(place.cpu);
    if (rings_.empty() || rings_.back().source.stream != &stream || rings_.back().source.cpu != cpu) {
      std::optional<cpu::RecordRing> buffer = cpu::RecordRing::map(events_.back(), ring_bytes);
      if (!buffer) return false;
      rings_.push_back({{&stream, cpu}, std::move(*buffer)});
      // An event whose task has ended is ready for ever, unless only edges count.
      epoll_event interest{.events = EPOLLIN | EPOLLET};
      epoll_ctl(wakeups_.get(), EPOLL_CTL_ADD, leader, &interest);
    } else if (ioctl(leader, PERF_EVENT_IOC_SET_OUTPUT, rings_.back().leaders.front()) != 0) {
      throw errno_error("cannot share a ring buffer between threads", "profile one thread, or a cgroup");
    }
    rings_.back().leaders.push_back(leader);
    for (perf_event_attr& member : std::span(stream.group).subspan(1)) open_on(member, place, leader);
  }
  return true;
}

std::vector<RingSource> Recorder::sources() const {
  std::vector<RingSource> sources(rings_.size());
  std::ranges::transform(rings_, sources.begin(), &Ring::source);
  return sources;
}

uint64_t Recorder::stack_bytes() const {
  uint64_t smallest = kLargestStackCopy;
  for (const Stream& stream : streams_) {
    if (has_stacks(stream)) smallest = std::min<uint64_t>(smallest, stream.group.front().sample_stack_user);
  }
  return smallest;
}

void Recorder::start() {
  for (const Ring& ring : rings_) {
    if (ring.source.stream->group.front().enable_on_exec != 0) continue;
    for (const int leader : ring.leaders) ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
  }
}

void Recorder::stop() {
  for (const Ring& ring : rings_) {
    for (const int leader : ring.leaders) ioctl(leader, PERF_EVENT_IOC_DISABLE, 0);
  }
}

std::vector<QueuedRecord> Recorder::drain() {
  std::array<epoll_event, 64> edges{};
  epoll_wait(wakeups_.get(), edges.data(), edges.size(), 0);
  std::vector<QueuedRecord> records;
  for (uint32_t number = 0; number < rings_.size(); ++number) {
    Ring& ring = rings_[number];
    ring.buffer.drain([&](std::span<const std::byte> bytes) {
      const std::optional<cpu::Record> record = cpu::parse_record(bytes, ring.source.stream->group.front());
      if (!record) return;
      if (const auto* lost = std::get_if<cpu::LostRecord>(&record->body)) ring.losses_told += lost->records;
      records.emplace_back(number, *record, bytes);
    });
  }
  return records;
}

std::vector<QueuedRecord> Recorder::untold_losses(Nanos time) {
  std::vector<QueuedRecord> records;
  for (uint32_t number = 0; number < rings_.size(); ++number) {
    const Ring& ring = rings_[number];
    uint64_t lost = 0;
    for (const int leader : ring.leaders) lost += LeaderTotals(leader, *ring.source.stream).lost;
    if (lost > ring.losses_told)
      records.push_back({number, {.time = time, .body = cpu::LostRecord{lost - ring.losses_told}}, {}});
  }
  return records;
}

Nanos Recorder::time_followed() const {
  // A task's event is enabled wherever the task runs, so any one CPU's events tell.
  Nanos time = 0;
  if (rings_.empty()) return time;
  for (const int leader : rings_.front().leaders) time += LeaderTotals(leader, *rings_.front().source.stream).enabled;
  return time;
}

}  // namespace rackgauge::profile
