#pragma once

#include <span>

#include "check/node/waiver.h"
#include "result/node/result.h"

namespace rackgauge::node {

// Runs every check on the result's inventory, and stores the findings and the outcome. `baseline` may be null.
void judge(NodeResult& result, const NodeResult* baseline, std::span<const Waiver> waivers);

}  // namespace rackgauge::node
