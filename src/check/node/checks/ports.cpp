#include "check/node/registry.h"

namespace rackgauge::node {

void check_ports(Findings& out) { out.absent("it is not written yet"); }

}  // namespace rackgauge::node
