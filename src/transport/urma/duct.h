#pragma once

#include <memory>

#include "base/time.h"
#include "transport/duct.h"

namespace rackgauge::urma {

// The addresses are EIDs, and the port is the number of the server's jetty.
std::unique_ptr<Duct> open_duct(const DuctEnds& ends, Deadline deadline);

}  // namespace rackgauge::urma
