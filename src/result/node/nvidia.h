// What NVML says of a node's GPUs. What a GPU does not support, or did not give, is null or left out.
#pragma once

#include <optional>

#include "base/json/fields.h"
#include "base/names.h"
#include "result/node/counters.h"

namespace rackgauge::node {

// Why a GPU cannot be used at all.
enum class NvidiaFault { kNone, kLost, kNeedsReset, kNoPower, kNoInterrupt, kUnresponsive, kUnlisted, kNotOnBus };

inline constexpr auto kNvidiaFaults = std::to_array<Named<NvidiaFault>>({{"none", NvidiaFault::kNone},
                                                                         {"lost", NvidiaFault::kLost},
                                                                         {"needs-reset", NvidiaFault::kNeedsReset},
                                                                         {"no-power", NvidiaFault::kNoPower},
                                                                         {"no-interrupt", NvidiaFault::kNoInterrupt},
                                                                         {"unresponsive", NvidiaFault::kUnresponsive},
                                                                         {"unlisted", NvidiaFault::kUnlisted},
                                                                         {"not-on-bus", NvidiaFault::kNotOnBus}});
constexpr const auto& names_of(NvidiaFault) { return kNvidiaFaults; }

// "Volatile" counts are since the driver was loaded, and the others over the GPU's life.
struct NvidiaMemory {
  bool awaits_reset() const { return is_remap_pending == true || is_retirement_pending == true; }

  std::optional<bool> has_ecc;
  std::optional<uint64_t> volatile_corrected;
  std::optional<uint64_t> volatile_uncorrected;
  std::optional<uint64_t> volatile_sram_uncorrected;
  std::optional<uint64_t> uncorrected;
  std::optional<uint64_t> sram_uncorrected;
  std::optional<bool> is_past_sram_threshold;  // That of NVIDIA's field diagnostic. Only root can read it.
  Counters remapped_rows;                      // By cause: "correctable" and "uncorrectable". Ampere and later.
  std::optional<bool> is_remap_pending;
  std::optional<bool> has_remap_failed;
  Counters retired_pages;  // By the same causes. Before Ampere.
  std::optional<bool> is_retirement_pending;
  RACKGAUGE_FIELDS(has_ecc, volatile_corrected, volatile_uncorrected, volatile_sram_uncorrected, uncorrected,
                   sram_uncorrected, is_past_sram_threshold, remapped_rows, is_remap_pending, has_remap_failed,
                   retired_pages, is_retirement_pending)
};

struct NvLink {
  unsigned number = 0;
  bool is_up = false;  // A link that sleeps to save power is up.
  Counters errors;
  RACKGAUGE_FIELDS(number, is_up, errors)
};

// A GPU's registration with the fabric manager, on Hopper and later behind NVSwitches.
struct NvidiaFabric {
  unsigned state = 0;               // NVML's: 1 not started, 2 in progress, 3 completed.
  std::vector<std::string> faults;  // Of a completed one: "its bandwidth is degraded".
  RACKGAUGE_FIELDS(state, faults)
};

struct NvidiaGpu {
  std::string pci;                // Empty if NVML did not say, and the PCI tree does not settle it.
  std::optional<unsigned> index;  // NVML's.
  std::string uuid;
  std::string model;
  std::string vbios;
  NvidiaFault fault = NvidiaFault::kNone;
  std::optional<unsigned> recovery_action;  // NVML's: 0 none, 1 reset, 2 reboot, 3 stop P2P, 4 drain and reset.
  std::optional<bool> is_persistent;
  std::optional<bool> has_mig;
  std::optional<double> busy_ratio;
  std::optional<unsigned> link_generation;  // Read together with `busy_ratio`, since an idle GPU slows its link.
  std::optional<unsigned> most_link_generation;
  std::optional<unsigned> link_lanes;
  std::optional<unsigned> most_link_lanes;
  std::optional<uint64_t> pcie_replays;
  std::optional<double> celsius;
  std::optional<double> memory_celsius;
  std::optional<double> power_limit_watts;
  std::map<std::string, bool> throttled;      // Whether each reason holds the clock down now.
  std::map<std::string, double> throttled_s;  // For how long each has, since the driver was loaded.
  NvidiaMemory memory;
  std::vector<NvLink> nvlinks;
  std::optional<NvidiaFabric> fabric;
  RACKGAUGE_FIELDS(or_null(pci), index, or_null(uuid), or_null(model), or_null(vbios), open_ended(fault),
                   recovery_action, is_persistent, has_mig, busy_ratio, link_generation, most_link_generation,
                   link_lanes, most_link_lanes, pcie_replays, celsius, memory_celsius, power_limit_watts, throttled,
                   throttled_s, memory, nvlinks, fabric)
};

struct NvidiaDriver {
  std::string version;
  NvidiaFault fault = NvidiaFault::kNone;  // NVML does not start, and blames a GPU without saying which.
  std::vector<NvidiaGpu> gpus;             // Less those that could not be read.
  std::vector<std::string> suspects;  // Addresses of GPUs of which NVML lacks at least one, and does not say which.
  RACKGAUGE_FIELDS(or_null(version), open_ended(fault), gpus, if_set(suspects))
};

}  // namespace rackgauge::node
