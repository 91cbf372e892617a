#pragma once

#include "counting/subject.h"
#include "cpu/events/catalog.h"

namespace rackgauge::profile {

// A record's size has 16 bits, and the copy is a whole number of words.
inline constexpr uint64_t kLargestStackCopy = 65'528;

struct Plan {
  // On only some of the CPUs, a thread's absence says nothing of its state.
  bool follows_switches() const { return (off_cpu || keeps_slices) && subject.cpus.empty(); }

  cpu::CatalogSources sources;
  cpu::Subject subject;
  std::vector<std::string> event_lists;  // The first event triggers samples, and they carry the others' counts.
  std::optional<uint64_t> frequency;
  std::optional<uint64_t> period;
  std::optional<uint64_t> stack_bytes;
  bool off_cpu = false;
  bool keeps_slices = false;
};

}  // namespace rackgauge::profile
