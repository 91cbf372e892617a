#include "bench/culprits/switch_events.h"

#include <fmt/format.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <list>

#include "base/error.h"
#include "cpu/count/refusals.h"

namespace rackgauge {
namespace {

// Both sizes together are within the 516 KiB that any user may lock for each CPU.
constexpr size_t kSwitchRingBytes = size_t{256} * 1024;
constexpr size_t kNameRingBytes = size_t{64} * 1024;
// 1,024 records. Reading them stalls a worker that shares the CPU for some tens of microseconds.
constexpr uint32_t kBatchBytes = 32 * 1024;
constexpr Nanos kBetweenReadingAllNames = 10 * kSecond;

perf_event_attr records_only() {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  return attributes;
}

std::optional<SwitchRing> open_switch_ring(unsigned cpu, std::string& refusal) {
  perf_event_attr attributes = records_only();
  attributes.context_switch = 1;
  attributes.disabled = 1;
  attributes.watermark = 1;
  attributes.wakeup_watermark = kBatchBytes;
  const cpu::AttachPoint place{.cpu = static_cast<int>(cpu)};
  Fd event = cpu::open_recording_event(attributes, place);
  if (!event.valid()) {
    const int error = errno;
    const cpu::Obstacle obstacle = cpu::explain_refusal(error, place, true, 1, SystemFiles());
    refusal = obstacle.code == cpu::Obstacle::Code::kForbidden
                  ? "naming processes takes a privilege: " + obstacle.remedy
                  : "context switches cannot be recorded: " + errno_text(error);
    return std::nullopt;
  }
  std::optional<cpu::RecordRing> ring = cpu::RecordRing::map(event, kSwitchRingBytes);
  if (ring) return SwitchRing{cpu, attributes, std::move(event), std::move(*ring)};
  refusal = "naming processes takes more locked memory: raise ulimit -l, or kernel.perf_event_mlock_kb";
  return std::nullopt;
}

}  // namespace

bool proc_is_ours() {
  std::error_code absent;
  return std::filesystem::read_symlink("/proc/self", absent) == std::to_string(getpid());
}

void SwitchRing::drain(const std::function<void(const cpu::Record&)>& take) {
  ring.drain([&](std::span<const std::byte> bytes) {
    if (const std::optional<cpu::Record> record = cpu::parse_record(bytes, attributes)) take(*record);
  });
}

SwitchEvents::SwitchEvents() : processes_(proc_is_ours() ? std::optional(SystemFiles()) : std::nullopt) {}

// None is ever destroyed: a detached server may still use it at exit, and a forked child lacks its parent's mappings.
SwitchEvents& SwitchEvents::of_this_process() {
  static std::mutex mutex;
  static auto& generations = *new std::vector<std::unique_ptr<SwitchEvents>>;
  const std::scoped_lock lock(mutex);
  if (generations.empty() || generations.back()->process_ != getpid()) generations.emplace_back(new SwitchEvents);
  return *generations.back();
}

std::optional<SwitchRing> SwitchEvents::start(unsigned cpu, std::string& refusal) {
  const std::scoped_lock lock(mutex_);
  std::optional<SwitchRing> ring;
  if (const auto kept = std::ranges::find(stopped_, cpu, &SwitchRing::cpu); kept != stopped_.end()) {
    ring = std::move(*kept);
    stopped_.erase(kept);
  } else {
    ring = open_switch_ring(cpu, refusal);
  }
  if (ring) ioctl(ring->event.get(), PERF_EVENT_IOC_ENABLE, 0);
  return ring;
}

void SwitchEvents::stop(SwitchRing ring) {
  ioctl(ring.event.get(), PERF_EVENT_IOC_DISABLE, 0);
  ring.ring.drain([](std::span<const std::byte>) {});
  const std::scoped_lock lock(mutex_);
  stopped_.push_back(std::move(ring));
}

void SwitchEvents::open_name_rings() {
  name_attributes_ = records_only();
  name_attributes_.comm = 1;
  name_attributes_.task = 1;
  for (int cpu = 0, cpus = static_cast<int>(sysconf(_SC_NPROCESSORS_CONF)); cpu < cpus; ++cpu) {
    // The mapping keeps the event alive, so hundreds of CPUs cost no descriptors. An offline CPU has no event.
    const Fd event = cpu::open_recording_event(name_attributes_, {.cpu = cpu});
    if (!event.valid()) continue;
    if (auto ring = cpu::RecordRing::map(event, kNameRingBytes)) name_rings_.push_back(std::move(*ring));
  }
}

void SwitchEvents::drain_name_rings() {
  std::vector<cpu::Record> records;
  std::list<std::string> names;  // A record's own view ends with the call that hands it over.
  for (cpu::RecordRing& ring : name_rings_) {
    ring.drain([&](std::span<const std::byte> bytes) {
      std::optional<cpu::Record> record = cpu::parse_record(bytes, name_attributes_);
      if (!record) return;
      lost_names_ |= std::holds_alternative<cpu::LostRecord>(record->body);
      if (auto* named = std::get_if<cpu::NameRecord>(&record->body)) named->name = names.emplace_back(named->name);
      records.push_back(*record);
    });
  }
  // The kernel reports a loss only with the next record that fits, and no record is over 64 bytes long.
  lost_names_ |= records.size() >= kNameRingBytes / 64;
  std::ranges::stable_sort(records, {}, &cpu::Record::time);
  for (const cpu::Record& record : records) processes_.take(record);
}

void SwitchEvents::prepare_names() {
  const std::scoped_lock lock(mutex_);
  if (!all_read_at_) open_name_rings();
  drain_name_rings();
  if (all_read_at_ && (!lost_names_ || monotonic_ns() - *all_read_at_ < kBetweenReadingAllNames)) return;
  processes_.read_all();
  all_read_at_ = monotonic_ns();
  lost_names_ = false;
}

void SwitchEvents::update_names() {
  const std::scoped_lock lock(mutex_);
  drain_name_rings();
}

ProcessIdentity SwitchEvents::identify(pid_t pid, Nanos now) {
  const std::scoped_lock lock(mutex_);
  return processes_.identify(pid, now);
}

}  // namespace rackgauge
