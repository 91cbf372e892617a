// The few instructions that differ between x86-64 and arm64.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#if defined(__x86_64__)
#include <cpuid.h>
#include <emmintrin.h>
#endif

namespace rackgauge {

__extension__ using Uint128 = unsigned __int128;

// Data that different cores write is kept this far apart: prefetchers pair 64-byte lines, and some
// arm64 caches have 128-byte ones.
inline constexpr size_t kNoFalseSharing = 128;

#if defined(__x86_64__)

inline constexpr const char* kCycleCounterName = "tsc";

inline void cpu_relax() { __builtin_ia32_pause(); }
inline uint64_t read_cycle_counter() { return __builtin_ia32_rdtsc(); }
inline void finish_earlier_instructions() { asm volatile("lfence" ::: "memory"); }
// A locked instruction drains the store buffer as mfence does, in a fraction of the time.
inline void finish_earlier_stores() { asm volatile("lock orq $0, (%%rsp)" ::: "memory", "cc"); }

// Leaves the bytes in memory and in no cache.
inline void copy_past_cache(std::span<std::byte> to, const std::byte* from) {
  constexpr size_t kStride = sizeof(__m128i);
  size_t done = std::min(-reinterpret_cast<uintptr_t>(to.data()) % kStride, to.size());
  std::memcpy(to.data(), from, done);
  for (; done + kStride <= to.size(); done += kStride) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(&to[done]),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
  std::memcpy(to.data() + done, from + done, to.size() - done);
  _mm_sfence();
}

inline bool cycle_counter_is_invariant() {
  constexpr unsigned kPowerManagementLeaf = 0x80000007;
  constexpr unsigned kInvariantTscBit = 1U << 8;
  unsigned unused = 0;
  unsigned edx = 0;
  return __get_cpuid(kPowerManagementLeaf, &unused, &unused, &unused, &edx) != 0 && (edx & kInvariantTscBit) != 0;
}

#elif defined(__aarch64__)

inline constexpr const char* kCycleCounterName = "arch_sys_counter";

inline void cpu_relax() { asm volatile("yield" ::: "memory"); }
inline uint64_t read_cycle_counter() {
  uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}
inline void finish_earlier_instructions() { asm volatile("isb" ::: "memory"); }
inline void finish_earlier_stores() { asm volatile("dsb ish" ::: "memory"); }

// Arm cores notice a long run of stores, and stream it by themselves.
inline void copy_past_cache(std::span<std::byte> to, const std::byte* from) { std::memcpy(to.data(), from, to.size()); }

// The architecture fixes the generic timer's frequency.
inline bool cycle_counter_is_invariant() { return true; }

#else
#error "rackgauge runs on x86-64 and arm64"
#endif

}  // namespace rackgauge
