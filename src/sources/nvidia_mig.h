// The calls of NVML that list a GPU's MIG devices.
#pragma once

#include "sources/nvml.h"

namespace rackgauge::nvml {

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
Result nvmlDeviceGetMaxMigDeviceCount(Device, unsigned*);
Result nvmlDeviceGetMigDeviceHandleByIndex(Device, unsigned, Device*);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace rackgauge::nvml
