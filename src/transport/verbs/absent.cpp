#include "transport/verbs/driver.h"

namespace rackgauge::verbs {
namespace {

Error absent() {
  return Error("this rackgauge was built without verbs",
               "install libibverbs-dev and librdmacm-dev, and build it again");
}

}  // namespace

std::unique_ptr<Connection> connect(const LinkSpec& /*spec*/, Role /*role*/, Peer* /*peer*/) { throw absent(); }
uint64_t probe(const LinkSpec& /*spec*/) { throw absent(); }
std::optional<int> numa_node(const LinkSpec& /*spec*/, const std::optional<Address>& /*control*/) { throw absent(); }
std::vector<HardwareNote> describe_hardware() { throw absent(); }
std::unique_ptr<FabricStream> open_fabric_stream(const FabricAddresses& /*ends*/, Deadline /*deadline*/) {
  throw absent();
}

}  // namespace rackgauge::verbs
