// A node's memory and settings.
#pragma once

#include "base/json/fields.h"

namespace rackgauge::node {

struct HostState {
  std::string kernel;
  std::string bios;
  RACKGAUGE_FIELDS(or_null(kernel), or_null(bios))
};

}  // namespace rackgauge::node
