// Which of a node's ports should be alike.
#pragma once

#include "result/node/result.h"

namespace rackgauge::node {

struct NodePort {
  const Adapter* adapter;
  const AdapterPort* port;
  const AdapterPort* in_baseline;  // Null if the baseline has no such port.
  // Its adapter is a GPU's nearest, on the same switches. Rails are alike whatever their models.
  bool is_rail;
  std::string model;
  std::string kind;  // Equal for like ports: rails, or else the same port of cards of one model and link layer.
};

// `baseline` may be null.
std::vector<NodePort> ports_of(const Inventory& node, const Inventory* baseline);

// The same adapter in another inventory, by its PCI address, since names can change between boots. Null if there is
// none.
const Adapter* counterpart(const Adapter& adapter, const Inventory* other);

}  // namespace rackgauge::node
