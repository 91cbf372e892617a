#pragma once

#include <memory>

#include "base/time.h"
#include "transport/fabric_stream.h"

namespace rackgauge::urma {

// The addresses are EIDs, and the port is the number of the server's jetty.
std::unique_ptr<FabricStream> open_fabric_stream(const FabricAddresses& addresses, Deadline deadline);

}  // namespace rackgauge::urma
