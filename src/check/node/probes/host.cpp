#include "check/node/registry.h"

namespace rackgauge::node {

HostState probe_host(Reader& /*in*/) { return {}; }

}  // namespace rackgauge::node
