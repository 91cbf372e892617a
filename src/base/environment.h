#pragma once

#include <cstdlib>
#include <string_view>

namespace rackgauge {

// Empty if it is not set.
inline std::string_view environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): only loading libpfm4 sets one.
  return value == nullptr ? "" : value;
}

}  // namespace rackgauge
