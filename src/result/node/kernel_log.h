// What the kernel's log says of a node's hardware.
#pragma once

#include "base/json/fields.h"

namespace rackgauge::node {

struct KernelLog {
  std::string source;
  RACKGAUGE_FIELDS(source)
};

}  // namespace rackgauge::node
