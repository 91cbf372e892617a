// Names the ports that are down, and the nodes and links that were cut off at any time. Unlike a dip, an outage need
// not happen twice to be a fault, so nothing here is retested.
#pragma once

#include "mesh/verdict/verdicts.h"

namespace rackgauge::mesh {

// "node2 has no eth1 that is up (no link)".
std::string why_down(const Fleet& fleet, Rank rank, const Port& port);

// The ports that were down when the job started.
void name_down_ports(const Fleet& fleet, Verdicts& verdicts);

// The ports that have lost their link since. `now` is a new inventory of each rank.
void name_changed_ports(const Fleet& fleet, std::span<const Node> now, Verdicts& verdicts);

// Accounts for every measurement that was cut off or failed, in the scan or after it. A suspect that was unreachable
// and came back becomes a flapping one, and what no suspect explains gets a suspect of its own.
void name_outages(const Fleet& fleet, const Cells& cells, Verdicts& verdicts);

}  // namespace rackgauge::mesh
