#include "check/node/registry.h"

namespace rackgauge::node {

std::optional<NvidiaDriver> probe_nvidia(Reader& /*in*/) { return std::nullopt; }

}  // namespace rackgauge::node
