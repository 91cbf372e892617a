// How often each interrupt came on one CPU, from /proc/interrupts or /proc/softirqs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rackgauge {

struct InterruptCount {
  std::string label;  // "36", "LOC" or "NET_RX".
  std::string name;   // "virtio1-req.0 (IRQ 36)", "LOC (Local timer interrupts)" or "NET_RX".
  double count = 0;
};

// Those that rose between two texts of the file, the most frequent first.
std::vector<InterruptCount> interrupts_between(std::string_view before, std::string_view after, unsigned cpu);

}  // namespace rackgauge
