// Each adds its keys to the object that is open. docs/rgp.md describes them.
#pragma once

#include "base/json/writer.h"
#include "rgp/repair.h"
#include "rgp/summary.h"

namespace rackgauge::rgp {

void add_summary(JsonWriter& json, std::string_view file, const Contents& contents, const Summary& summary);
void add_timing(JsonWriter& json, const Timing& timing);
void add_activity(JsonWriter& json, const Activity& activity, std::string_view label);
void add_clock_choices(JsonWriter& json, const std::optional<ClockChoices>& clocks);

// These two add rows to the array that is open.
void add_problems(JsonWriter& json, std::string_view file, const Problems& problems);
void add_changes(JsonWriter& json, const std::vector<Edit>& changes);

// "0x…" with 16 digits; empty for 0.
std::string hash_text(uint64_t hash);

}  // namespace rackgauge::rgp
