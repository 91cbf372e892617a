// amdgpu's binary `gpu_metrics` file, in the revisions 1.3 to 1.9 of Linux's kgd_pp_interface.h.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rackgauge::inventory {

// In the firmware's order. PROCHOT is the board's signal to slow down, for heat or a failing power supply.
inline constexpr std::array<std::string_view, 5> kAmdgpuThrottlers = {"prochot", "power", "socket_thermal",
                                                                      "vr_thermal", "memory_thermal"};
// The one throttler that a healthy GPU meets under load.
inline constexpr std::string_view kAmdgpuPowerThrottler = "power";
inline constexpr std::array<std::string_view, 5> kAmdgpuPcieErrors = {"recoveries", "replays", "replay_rollovers",
                                                                      "naks_sent", "naks_received"};
// The file is an attribute of sysfs, which is at most a page.
inline constexpr size_t kLongestAmdgpuMetrics = size_t{64} << 10;

// A figure is unset if the revision lacks it, or if the firmware leaves it as all ones.
struct AmdgpuMetrics {
  using Figure = std::optional<uint64_t>;

  std::string revision;   // "1.5".
  bool is_known = false;  // Otherwise nothing below is set.
  std::optional<double> energy_joules;

  // Revision 1.3 says which throttlers act now. 1.6 and later count the firmware's ticks, and for each throttler those
  // in which it acted; these wrap at 32 bits. 1.4 and 1.5 have a status word, but the driver always writes 0 there.
  std::optional<std::array<bool, kAmdgpuThrottlers.size()>> is_throttled;
  Figure ticks;
  std::array<Figure, kAmdgpuThrottlers.size()> throttled_ticks;

  Figure xgmi_lanes;
  Figure xgmi_gbit_per_s;               // Of one lane.
  std::vector<Figure> xgmi_link_is_up;  // Unset for a link that the board disables.
  std::vector<Figure> xgmi_read_kib;
  std::vector<Figure> xgmi_written_kib;

  std::array<Figure, kAmdgpuPcieErrors.size()> pcie_errors;
};

// None if the bytes are cut short or damaged.
std::optional<AmdgpuMetrics> parse_amdgpu_metrics(std::string_view bytes);

}  // namespace rackgauge::inventory
