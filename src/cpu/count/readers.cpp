#include "cpu/count/readers.h"

#include <sys/mman.h>

#include <array>
#include <atomic>

#include "base/arch.h"
#include "base/time.h"

namespace rackgauge::cpu {
namespace {

#if defined(__x86_64__)

std::optional<uint64_t> read_register(uint32_t number) {
  finish_earlier_instructions();
  return __builtin_ia32_rdpmc(static_cast<int>(number));
}

#else

// A register's number is part of the instruction.
template <size_t kNumber>
uint64_t read_event_register() {
  uint64_t value = 0;
  asm volatile("mrs %0, pmevcntr%c1_el0" : "=r"(value) : "i"(kNumber));
  return value;
}

template <size_t... kNumbers>
constexpr auto readers_of(std::index_sequence<kNumbers...> /*numbers*/) {
  return std::array{&read_event_register<kNumbers>...};
}

std::optional<uint64_t> read_register(uint32_t number) {
  constexpr uint32_t kCycleCounter = 31;
  static constexpr auto kReaders = readers_of(std::make_index_sequence<kCycleCounter>());
  finish_earlier_instructions();
  if (number < kCycleCounter) return kReaders[number]();
  if (number > kCycleCounter) return std::nullopt;
  uint64_t value = 0;
  asm volatile("mrs %0, pmccntr_el0" : "=r"(value));
  return value;
}

#endif

// The time that has passed since the kernel last wrote the page's times.
uint64_t nanoseconds_since_update(const volatile perf_event_mmap_page& page) {
  uint64_t ticks = read_cycle_counter();
  if (page.cap_user_time_short != 0) ticks = page.time_cycles + ((ticks - page.time_cycles) & page.time_mask);
  return page.time_offset + static_cast<uint64_t>(Uint128{ticks} * page.time_mult >> page.time_shift);
}

constexpr uint64_t kSaturated = (uint64_t{1} << 48) - 1;

// The kernel takes a gain of 2^47 or more between two reads for a loss, which makes its total fall or go negative.
bool is_overflow(uint64_t count, uint64_t before) {
  return count == kSaturated || count < before || static_cast<int64_t>(count) < 0;
}

}  // namespace

DirectReader::DirectReader(const Fd& event) {
  const size_t bytes = sysconf(_SC_PAGESIZE);
  void* address = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, event.get(), 0);
  if (address == MAP_FAILED) return;
  page_ = {static_cast<perf_event_mmap_page*>(address), [bytes, owner = getpid()](perf_event_mmap_page* page) {
             // A forked child does not get the page, and may have something else there.
             if (getpid() == owner) munmap(page, bytes);
           }};
}

std::optional<CounterValues> DirectReader::read() const {
  if (!page_) return std::nullopt;
  const volatile perf_event_mmap_page& page = *page_;
  // The kernel changes `lock` when it rewrites the page, which it does on this CPU while we are interrupted.
  constexpr int kTries = 8;
  for (int attempt = 0; attempt < kTries; ++attempt) {
    const uint32_t version = page.lock;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const uint32_t index = page.index;
    const bool has_clock = page.cap_user_time != 0;
    // Without the clock the times are stale, which matters only to a count that has to be scaled.
    if (page.cap_user_rdpmc == 0 || index == 0 || (!has_clock && page.time_enabled != page.time_running)) break;
    const std::optional<uint64_t> raw = read_register(index - 1);
    if (!raw) break;
    const int unused_bits = 64 - page.pmc_width;
    const uint64_t elapsed = has_clock ? nanoseconds_since_update(page) : 0;
    const CounterValues reading{static_cast<uint64_t>(page.offset) +
                                    static_cast<uint64_t>(static_cast<int64_t>(*raw << unused_bits) >> unused_bits),
                                page.time_enabled + elapsed, page.time_running + elapsed};
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (page.lock == version) return reading;
  }
  return std::nullopt;
}

UncoreReader::UncoreReader(std::vector<perf_event_attr> attributes)
    : attributes_(std::move(attributes)), last_(attributes_.size()), totals_(attributes_.size()) {}

bool UncoreReader::read(Kernel& kernel, AttachPoint place, std::vector<Fd>& descriptors,
                        std::span<CounterValues> members) {
  if (!kernel.read(descriptors.front(), members)) return false;
  for (size_t index = 0; index < members.size(); ++index)
    is_stuck_ |= is_overflow(members[index].value, last_[index].value);
  has_overflowed_ |= is_stuck_;
  for (size_t index = 0; index < members.size(); ++index) {
    const CounterValues now = members[index];
    const CounterValues before = std::exchange(last_[index], now);
    CounterValues& total = totals_[index];
    total.enabled_ns += now.enabled_ns - before.enabled_ns;
    if (!is_stuck_) {
      total.value += now.value - before.value;
      total.running_ns += now.running_ns - before.running_ns;
    }
    members[index] = total;
  }
  if (is_stuck_ || std::cmp_greater_equal(last_.front().enabled_ns, kHour)) reopen(kernel, place, descriptors);
  return true;
}

// If the kernel refuses, the old descriptors stay, and the next read tries again.
void UncoreReader::reopen(Kernel& kernel, AttachPoint place, std::vector<Fd>& descriptors) {
  std::vector<Fd> fresh;
  for (const perf_event_attr& attributes : attributes_) {
    fresh.push_back(kernel.open(attributes, place, fresh.empty() ? -1 : fresh.front().get()));
    if (!fresh.back().valid()) return;
  }
  descriptors = std::move(fresh);
  kernel.enable(descriptors.front());
  std::ranges::fill(last_, CounterValues());
  is_stuck_ = false;
}

}  // namespace rackgauge::cpu
