// A bonding device joins a host's UB devices under one EID, and chooses the port that leads to each peer.
#pragma once

#include "transport/options.h"
#include "transport/urma/library.h"

namespace rackgauge::urma {

// A bond refuses a list of more than 280 requests or receives, or 298 in standalone mode.
inline constexpr uint32_t kLongestBondList = 256;

// Whether a bond can carry a run with these options. It has one EID, hides its transport paths, and is documented only
// for the reliable modes.
bool suits_a_bond(const TransportOptions& options);

// Throws if the release cannot bond as the options ask.
Bonding choose_bonding(const TransportOptions& options, bool before_2606);
// "balance by iodie".
std::string describe_bonding(const Bonding& bonding);

// A bond that can fail over keeps a copy of each request until that request's own completion, and has a receive queue
// on each of its ports.
inline bool can_fail_over(const std::optional<Bonding>& bonding) {
  return bonding && bonding->mode != BondMode::kStandalone;
}

// For a context in which nothing has been made yet.
void set_bonding(const Library& urma, Context* context, const Bonding& bonding);
uint32_t count_active_ports(const Library& urma, Context* context, Mode mode);

}  // namespace rackgauge::urma
