// What the amdgpu driver says of a GPU.
#pragma once

#include <optional>

#include "base/json/fields.h"

namespace rackgauge::node {

struct AmdGpu {
  std::string pci;
  std::string model;
  std::string vbios;
  std::optional<double> busy_ratio;
  RACKGAUGE_FIELDS(pci, or_null(model), or_null(vbios), busy_ratio)
};

}  // namespace rackgauge::node
