#pragma once

#include <string_view>

#include "cpu/cpu_id.h"

namespace rackgauge::cpu {

// A line of data/cpu/models.txt. What is not known is empty.
struct Model {
  static Model of(const CpuId& id);

  bool has_own_events() const { return !table.starts_with("generic"); }

  std::string_view uarch = "unknown";
  std::string_view table = "generic";
  std::string_view perf_table;
  std::string_view libpfm_pmu;
  std::string_view product;
};

// Whether that folder of perf's belongs to a CPU that we know.
bool is_known_perf_table(std::string_view name);

}  // namespace rackgauge::cpu
