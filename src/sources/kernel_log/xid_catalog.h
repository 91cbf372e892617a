// What the numbers mean that NVIDIA's driver logs for a GPU's errors.
#pragma once

#include "result/node/kernel_log.h"

namespace rackgauge::sources {

inline constexpr unsigned kXidFallenOffBus = 79;
inline constexpr unsigned kXidRecoveryAction = 154;

struct XidInfo {
  node::Gravity gravity;
  const char* meaning;
  const char* remedy;
};

// A number that is not known is minor.
XidInfo describe_xid(unsigned number);

// Whether it is one of NVLink 5's, whose line says if it is fatal.
constexpr bool is_nvlink5_xid(unsigned number) { return number >= 144 && number <= 150; }

}  // namespace rackgauge::sources
