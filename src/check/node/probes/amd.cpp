#include "check/node/registry.h"

namespace rackgauge::node {

std::vector<AmdGpu> probe_amd(Reader& /*in*/) { return {}; }

}  // namespace rackgauge::node
