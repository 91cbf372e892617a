// Tells the fabric's rails from the management and storage networks, by their ports' rates over the whole fleet.
#pragma once

#include "mesh/rails.h"

namespace rackgauge::mesh {

// Moves to `skipped` each tested rail that is up on most hosts, and on every host slower than the fastest rail is on
// most of them. Such a rail that has the same kind of card as the fastest may be a part of the fabric that has trained
// low everywhere. It stays, and gets its `bits_per_s_of_same_cards`.
void pass_over_slower_rails(std::span<const Node> nodes, RailChoice& choice);

}  // namespace rackgauge::mesh
