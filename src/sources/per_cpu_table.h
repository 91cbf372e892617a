#pragma once

#include <vector>

#include "sources/scan.h"

namespace rackgauge::sources {

// Takes the heading of /proc/interrupts or /proc/softirqs, and gives the number of each column's CPU.
inline std::vector<std::string_view> take_cpu_heading(std::string_view& rest) {
  std::vector<std::string_view> cpus;
  std::string_view line = take_line(rest);
  for (std::string_view cpu; !(cpu = digits_after("CPU", take_word(line))).empty();) cpus.push_back(cpu);
  return cpus;
}

}  // namespace rackgauge::sources
