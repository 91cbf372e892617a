#pragma once

#include <cstdint>
#include <ctime>
#include <limits>

namespace rackgauge {

using Nanos = int64_t;

inline constexpr Nanos kMicrosecond = 1'000;
inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;
inline constexpr Nanos kMinute = 60 * kSecond;
inline constexpr Nanos kHour = 60 * kMinute;
inline constexpr Nanos kDay = 24 * kHour;
// Later than any real time, yet safe to add a real time to.
inline constexpr Nanos kNever = std::numeric_limits<Nanos>::max() / 2;

constexpr double to_seconds(Nanos time) { return static_cast<double>(time) / kSecond; }

constexpr timespec to_timespec(Nanos time) { return {.tv_sec = time / kSecond, .tv_nsec = time % kSecond}; }

inline Nanos read_system_clock(clockid_t id) {
  timespec time{};
  clock_gettime(id, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

inline Nanos monotonic_ns() { return read_system_clock(CLOCK_MONOTONIC); }
inline Nanos unix_ns() { return read_system_clock(CLOCK_REALTIME); }

// A signal may end the sleep early.
inline void sleep_for(Nanos length) {
  const timespec time = to_timespec(length);
  nanosleep(&time, nullptr);
}

// The moment at which a wait gives up.
class Deadline {
 public:
  static Deadline after(Nanos length) { return Deadline(monotonic_ns() + length); }

  Nanos remaining() const {
    const Nanos left = at_ - monotonic_ns();
    return left > 0 ? left : 0;
  }
  bool expired() const { return remaining() == 0; }
  Deadline or_sooner(Deadline other) const { return other.at_ < at_ ? other : *this; }

 private:
  explicit Deadline(Nanos at) : at_(at) {}

  Nanos at_;
};

}  // namespace rackgauge
