// A comparison, for people and for scripts.
#pragma once

#include "base/json/writer.h"
#include "compare/comparison.h"
#include "view/text/style.h"

namespace rackgauge::compare {

// It starts with the outcome and the findings.
std::string comparison_table(const Comparison& comparison, Style style);
void add_comparison(JsonWriter& json, const Comparison& comparison);

}  // namespace rackgauge::compare
