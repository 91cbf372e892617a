#pragma once

#include <rapidcheck.h>

#include <cstddef>

namespace rackgauge {

// Both ends are included. rapidcheck's own ranges start near their low end and widen only as a property goes on.
inline size_t any_from(size_t lowest, size_t highest) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(lowest, highest + 1));
}

}  // namespace rackgauge
