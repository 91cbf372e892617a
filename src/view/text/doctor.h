// Views of what `doctor` found.
#pragma once

#include <span>
#include <string>

#include "bench/checkup.h"
#include "view/text/style.h"

namespace rackgauge {

bool any_failed(std::span<const CheckResult> results);
std::string doctor_table(std::span<const CheckResult> results, Style style);
std::string doctor_json(std::span<const CheckResult> results);

}  // namespace rackgauge
