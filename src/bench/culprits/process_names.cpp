#include "bench/culprits/process_names.h"

#include <algorithm>
#include <list>

namespace rackgauge {
namespace {

constexpr size_t kNameRingBytes = size_t{64} * 1024;
constexpr Nanos kBetweenReadingAllNames = 10 * kSecond;

// Whether /proc shows our own PID namespace, so that its numbers are those of the records.
bool proc_is_ours() {
  std::error_code absent;
  return std::filesystem::read_symlink("/proc/self", absent) == std::to_string(getpid());
}

}  // namespace

ProcessNames::ProcessNames() : processes_(proc_is_ours() ? std::optional(SystemFiles()) : std::nullopt) {}

// None is ever destroyed: a detached server may still use it at exit, and a forked child lacks its parent's mappings.
ProcessNames& ProcessNames::of_this_process() {
  static std::mutex mutex;
  static auto& generations = *new std::vector<std::unique_ptr<ProcessNames>>;
  const std::scoped_lock lock(mutex);
  if (generations.empty() || generations.back()->process_ != getpid()) generations.emplace_back(new ProcessNames);
  return *generations.back();
}

void ProcessNames::open_rings() {
  attributes_.type = PERF_TYPE_SOFTWARE;
  attributes_.config = PERF_COUNT_SW_DUMMY;
  attributes_.comm = 1;
  attributes_.task = 1;
  for (int cpu = 0, cpus = static_cast<int>(sysconf(_SC_NPROCESSORS_CONF)); cpu < cpus; ++cpu) {
    // The mapping keeps the event alive, so hundreds of CPUs cost no descriptors. An offline CPU has no event.
    const Fd event = cpu::open_recording_event(attributes_, {.cpu = cpu});
    if (!event.valid()) continue;
    if (auto ring = cpu::RecordRing::map(event, kNameRingBytes)) rings_.push_back(std::move(*ring));
  }
}

void ProcessNames::drain_rings() {
  std::vector<cpu::Record> records;
  std::list<std::string> names;  // A record's own view ends with the call that hands it over.
  for (cpu::RecordRing& ring : rings_) {
    ring.drain([&](std::span<const std::byte> bytes) {
      std::optional<cpu::Record> record = cpu::parse_record(bytes, attributes_);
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

void ProcessNames::prepare() {
  const std::scoped_lock lock(mutex_);
  if (!all_read_at_) open_rings();
  drain_rings();
  if (all_read_at_ && (!lost_names_ || monotonic_ns() - *all_read_at_ < kBetweenReadingAllNames)) return;
  processes_.read_all();
  all_read_at_ = monotonic_ns();
  lost_names_ = false;
}

void ProcessNames::update() {
  const std::scoped_lock lock(mutex_);
  drain_rings();
}

ProcessIdentity ProcessNames::identify(pid_t pid, Nanos now) {
  const std::scoped_lock lock(mutex_);
  return processes_.identify(pid, now);
}

}  // namespace rackgauge
