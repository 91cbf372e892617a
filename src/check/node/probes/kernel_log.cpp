#include "check/node/registry.h"

namespace rackgauge::node {

std::optional<KernelLog> probe_kernel_log(Reader& /*in*/) { return std::nullopt; }

}  // namespace rackgauge::node
