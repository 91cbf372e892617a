#pragma once

#include <stdexcept>

namespace rackgauge {

// For checks that both property tests and fuzzers make: each takes this exception for a failure.
inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

}  // namespace rackgauge
