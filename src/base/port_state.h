#pragma once

#include <array>

#include "base/names.h"

namespace rackgauge {

// The state of a network port. A host finds the first five by itself; the rest show only beside other hosts.
enum class PortState : uint8_t {
  kUp,
  kNoLink,
  kDisabled,
  kNoAddress,      // An interface that has a link.
  kNotActive,      // An adapter's port that has a link, as without a subnet manager.
  kSharedAddress,  // Another host has the same address.
  kNoControl,      // An adapter whose host lacks the interface on which pairs meet.
  kMissing,
};

inline constexpr auto kPortStates = std::to_array<Named<PortState>>({{"up", PortState::kUp},
                                                                     {"no-link", PortState::kNoLink},
                                                                     {"disabled", PortState::kDisabled},
                                                                     {"no-address", PortState::kNoAddress},
                                                                     {"not-active", PortState::kNotActive},
                                                                     {"shared-address", PortState::kSharedAddress},
                                                                     {"no-control", PortState::kNoControl},
                                                                     {"missing", PortState::kMissing}});
constexpr const auto& names_of(PortState) { return kPortStates; }

}  // namespace rackgauge
