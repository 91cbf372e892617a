// What NVML says of a node's GPUs.
#pragma once

#include <optional>

#include "base/json/fields.h"

namespace rackgauge::node {

struct NvidiaGpu {
  std::string pci;
  std::string model;
  std::string vbios;
  std::optional<double> busy_ratio;
  std::optional<unsigned> link_generation;  // Read together with `busy_ratio`, since an idle GPU slows its link.
  RACKGAUGE_FIELDS(pci, or_null(model), or_null(vbios), busy_ratio, link_generation)
};

struct NvidiaDriver {
  std::string version;
  std::vector<NvidiaGpu> gpus;
  RACKGAUGE_FIELDS(or_null(version), gpus)
};

}  // namespace rackgauge::node
