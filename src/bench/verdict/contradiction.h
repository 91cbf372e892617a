// A limit beside a search judges one step. The link may have been worse while the others ran.
#pragma once

#include <span>
#include <string>

#include "bench/requirement.h"

namespace rackgauge {

// What the steps of one search show against the limit, in words; empty if nothing.
std::string contradiction_in(std::span<const StepResult> steps, const Requirement& limit);

}  // namespace rackgauge
