// What the keys of perf's JSON mean. A key that makes no sense sets the entry's `damage`.
#pragma once

#include "cpu/events/perf_json.h"
#include "cpu/events/table.h"

namespace rackgauge::cpu {

EventEntry event_from(const JsonEntry& keys, const std::string& file);
MetricEntry metric_from(const JsonEntry& keys, const std::string& file);

// The name that a "Unit" has in sysfs, without the instance's number.
std::string pmu_of_unit(std::string_view unit);

}  // namespace rackgauge::cpu
