#pragma once

#include <compare>

#include "cpu/events/pmu.h"
#include "cpu/events/table.h"

namespace rackgauge::cpu {

// Why something cannot be counted.
struct Obstacle {
  enum class Code { kNoPmu, kForbidden, kUnsupported, kTooFewDescriptors, kNeverRan, kUndefined };

  Code code;
  std::string cause;
  std::string remedy;
};

// The letters after an event's name.
struct Modifiers {
  // Adds to what is there. Throws a usage error for a letter that perf does not have.
  void add(std::string_view letters);

  bool chooses_privilege() const { return user || kernel || hypervisor; }

  bool user = false;
  bool kernel = false;
  bool hypervisor = false;
  bool guest = false;
  bool host = false;
  bool not_idle = false;
  bool pinned = false;
  bool exclusive = false;
  bool retire_latency = false;

  auto operator<=>(const Modifiers&) const = default;
};

// An event on one PMU.
struct Encoding {
  bool is_core() const { return source != nullptr && source->is_core; }
  bool is_uncore() const { return source != nullptr && source->is_uncore; }

  std::string pmu;
  std::optional<uint32_t> type;
  Config config{};
  const Pmu* source = nullptr;  // Null for the kernel's own events. It belongs to the Catalog.
};

// perf's tool events, for which no counter is opened: wall time, and a command's CPU times. All are in seconds.
inline constexpr std::string_view kDurationTime = "duration_time";
inline constexpr std::string_view kUserTime = "user_time";
inline constexpr std::string_view kSystemTime = "system_time";
inline bool is_tool_event(std::string_view name) {
  return name == kDurationTime || name == kUserTime || name == kSystemTime;
}

struct Event {
  std::string name;
  std::string description;
  std::string origin;               // "built-in", "kernel", "sysfs", "libpfm4", "typed", or a table's file.
  std::vector<Encoding> encodings;  // For each PMU that counts it. Their counts are added.
  std::optional<Obstacle> obstacle;
  std::optional<Problem> damage;  // Set by a table's lookup; Catalog::find() throws it.
  Modifiers modifiers;
  CpuList only_cpus;
  double scale = 1;
  std::string unit;
  bool per_package = false;
  bool deprecated = false;
  std::optional<double> usual_retire_latency;
};

}  // namespace rackgauge::cpu
