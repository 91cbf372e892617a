// Linux's tools/perf/pmu-events/arch, read at run time.
#pragma once

#include <filesystem>
#include <span>

#include "cpu/cpu_id.h"
#include "cpu/events/pmu.h"
#include "cpu/events/table.h"

namespace rackgauge::cpu {

// Throws only if `root` is no such folder.
Table load_perf_table(const std::filesystem::path& root, const CpuId& id, std::span<const Pmu> pmus);

// Whether a PMU's identifier matches an entry's "Compat".
bool is_compatible(const Pmu& pmu, const std::string& pattern);

}  // namespace rackgauge::cpu
