// A node's memory and settings.
#pragma once

#include <algorithm>
#include <optional>

#include "base/json/fields.h"
#include "result/node/counters.h"

namespace rackgauge::node {

struct HostNumaNode {
  unsigned number = 0;
  std::optional<unsigned> cpus;  // Those that are online.
  std::optional<uint64_t> memory_bytes;
  RACKGAUGE_FIELDS(number, cpus, memory_bytes)
};

// A DIMM, or one of its ranks where EDAC's driver lists those.
struct Dimm {
  std::string label;
  std::optional<uint64_t> size_bytes;
  bool has_errors = false;
  RACKGAUGE_FIELDS(label, size_bytes, has_errors)
};

struct MemoryController {
  uint64_t uncorrected() const { return errors.contains("ue_count") ? errors.at("ue_count") : 0; }

  std::string name;   // "mc0".
  std::string model;  // "Skylake Socket#0 IMC#1".
  std::vector<Dimm> dimms;
  Counters errors;
  RACKGAUGE_FIELDS(name, or_null(model), dimms, errors)
};

// The CPUs that choose their frequency in the same way.
struct GovernorGroup {
  std::string governor;
  std::string preference;  // The energy_performance_preference, where `powersave` leaves the choice to the CPU.
  std::string cpus;        // "0-63".
  RACKGAUGE_FIELDS(governor, or_null(preference), cpus)
};

struct HostState {
  bool has_uncorrected_errors() const {
    return std::ranges::any_of(memory_controllers, [](const MemoryController& one) { return one.uncorrected() > 0; });
  }

  std::string kernel;
  std::string bios;
  std::optional<unsigned> cpus;  // Those that are online.
  std::optional<uint64_t> memory_bytes;
  std::optional<uint64_t> corrupted_bytes;  // Of pages that the kernel has retired after memory errors.
  std::vector<HostNumaNode> numa_nodes;
  std::vector<MemoryController> memory_controllers;
  std::vector<GovernorGroup> governors;
  std::string clock_source;
  std::optional<uint64_t> numa_balancing;
  std::optional<bool> is_time_synchronized;
  RACKGAUGE_FIELDS(or_null(kernel), or_null(bios), cpus, memory_bytes, corrupted_bytes, numa_nodes, memory_controllers,
                   governors, or_null(clock_source), numa_balancing, is_time_synchronized)
};

}  // namespace rackgauge::node
