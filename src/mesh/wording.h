// How the verdicts and the views name hosts and suspects.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "mesh/verdict/suspect.h"

namespace rackgauge::mesh {

// "a, b and c", with "and 5 more" beyond the eighth.
std::string some_of(size_t count, const std::function<std::string(size_t)>& name_at);
std::string names_of(const Fleet& fleet, std::span<const Rank> ranks);

// "node5 [eth0, eth1]" or "node2 [eth0] - node6 [eth0]".
std::string name_with_devices(const Fleet& fleet, const Suspect& suspect);
std::string names_of(const Fleet& fleet, std::span<const Suspect* const> suspects);

// The suspect's reason, and the side that the evidence points to.
std::string case_against(const Suspect& suspect);

}  // namespace rackgauge::mesh
