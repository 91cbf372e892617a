#include "stats/arrival.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace rackgauge {

Arrival Arrival::parse(std::string_view text) {
  const std::string lower = to_lower(text);
  const std::vector<std::string_view> parts = split(lower, ':');
  if (parts.size() == 1 && parts[0] == "constant") return {};
  if (parts.size() == 1 && parts[0] == "poisson") return {.kind = Kind::kPoisson};
  if (parts.size() == 2 && parts[0] == "burst") {
    const uint64_t burst = parse_count(parts[1]);
    if (burst >= 1 && burst <= kMaxBurst) return {.kind = Kind::kBurst, .burst = burst};
  }
  throw usage_error(fmt::format("'{}' is not an arrival pattern", text),
                    fmt::format("choose constant, poisson, or burst:N with N from 1 to {}", kMaxBurst));
}

std::string Arrival::to_string() const {
  if (kind == Kind::kBurst) return fmt::format("burst:{}", burst);
  return kind == Kind::kPoisson ? "poisson" : "constant";
}

}  // namespace rackgauge
