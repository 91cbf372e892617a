#pragma once

#include <cstdint>

#include "base/json/fields.h"

namespace rackgauge {

// The arrival process: how operations are spread in time.
struct Arrival {
  enum class Kind { kConstant, kPoisson, kBurst };

  static constexpr uint64_t kMaxBurst = UINT32_MAX;  // All that perftest and urma_perftest take.

  static Arrival parse(std::string_view text);  // constant, poisson or burst:N
  std::string to_string() const;

  Kind kind = Kind::kConstant;
  uint64_t burst = 1;  // Operations that fall due together.
};

template <>
struct JsonText<Arrival> {
  static std::string save(const Arrival& arrival) { return arrival.to_string(); }
  static Arrival load(std::string_view text) { return Arrival::parse(text); }
};

}  // namespace rackgauge
