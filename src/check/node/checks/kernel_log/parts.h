// The parts of the check of the kernel's log, and how they weigh an event by its age.
// A log that was named is not dated, and is judged whole.
#pragma once

#include <fmt/core.h>

#include "base/text.h"
#include "check/node/findings.h"

namespace rackgauge::node {

void judge_logged_xids(Findings& out, const KernelLog& log);
void judge_logged_flaps(Findings& out, const KernelLog& log);

inline constexpr Nanos kFaultWindow = 2 * kHour;

// Whether it fails the node today.
inline bool is_current_fault(const KernelEvent& event) {
  const bool is_old = event.age_s > to_seconds(kFaultWindow);
  return event.gravity == Gravity::kLastingFault ? !(is_old && event.is_mended)
                                                 : event.gravity == Gravity::kFault && !is_old;
}

// "12 min" or "3.5 h".
inline std::string format_log_age(double seconds) {
  const double hours = seconds / to_seconds(kHour);
  return hours < 1 ? fmt::format("{:.0f} min", seconds / to_seconds(kMinute)) : fmt::format("{:.1f} h", hours);
}

// "5 times, last 12 min ago".
inline std::string how_often_logged(const KernelEvent& event) {
  std::string times = event.count == 1 ? "once" : counted(event.count, "time");
  if (!event.age_s) return times;
  return fmt::format("{}, {}{} ago", times, event.count == 1 ? "" : "last ", format_log_age(*event.age_s));
}

}  // namespace rackgauge::node
