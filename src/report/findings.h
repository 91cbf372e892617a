// Views of what `doctor` found.
#pragma once

#include <span>
#include <string>

#include "bench/checkup.h"
#include "report/style.h"

namespace rackgauge {

bool any_failed(std::span<const Finding> findings);
std::string findings_table(std::span<const Finding> findings, Style style);
std::string findings_json(std::span<const Finding> findings);

}  // namespace rackgauge
