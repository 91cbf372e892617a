#pragma once

#include <string>

#include "base/system_files.h"

namespace rackgauge::cpu {

// What may hold the PMU's counters, as far as this user can see: "perf (pid 7), the NMI watchdog (...)". Empty if
// nothing was found. It reads every process's descriptors, so call it only once counters have proved short.
std::string counter_holders(const SystemFiles& files);

}  // namespace rackgauge::cpu
