// Which of a node's ports should be alike.
#pragma once

#include "result/node/result.h"

namespace rackgauge::node {

struct NodePort {
  const Adapter* adapter;
  const AdapterPort* port;
  const AdapterPort* in_baseline;  // Null if the baseline has no such port.
  bool is_rail;                    // Its adapter is a GPU's nearest, on the same switches.
  std::string model;
  // Equal for like ports. They have one chip and one link layer, and are rails or else the same port of one board.
  std::string kind;
};

// `baseline` may be null.
std::vector<NodePort> ports_of(const Inventory& node, const Inventory* baseline);

// The same adapter in another inventory, by its PCI address, since names can change between boots. Null if there is
// none.
const Adapter* counterpart(const Adapter& adapter, const Inventory* other);

}  // namespace rackgauge::node
