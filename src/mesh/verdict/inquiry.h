// From the cells of a scan to named nodes and links, by retests. docs/mesh.md has the rules.
#pragma once

#include "mesh/verdict/verdicts.h"

namespace rackgauge::mesh {

// Adds to `verdicts` as it goes. The nodes that are already suspects on a rail are left out of that rail's inquiry.
void inquire(const Fleet& fleet, const Cells& cells, const Yardstick& yardstick, const Retests& retests,
             Verdicts& verdicts);

}  // namespace rackgauge::mesh
