#pragma once

#include "mesh/verdict/inquiry.h"
#include "mesh/verdict/pair_graph.h"

namespace rackgauge::mesh {

// The pairs of the scan between hosts. Of a long scan it takes rounds that are evenly spread.
PairGraph graph_of_scan(const Inquiry& inquiry);

// In a scan of few rounds, ranks behind one uplink seldom meet, and each looks like a bad node. This measures such
// ranks with each other, adds those pairs to the graph, and returns the groups that it then has.
PairGraph::Grouping search_for_groups(Inquiry& inquiry, PairGraph& graph);

}  // namespace rackgauge::mesh
