// The two ends of a run.
#pragma once

#include <array>
#include <optional>

#include "base/json/fields.h"
#include "base/names.h"

namespace rackgauge {

enum class RunEnd { kClient, kServer };

inline constexpr auto kRunEnds =
    std::to_array<Named<RunEnd>>({{"client", RunEnd::kClient}, {"server", RunEnd::kServer}});
constexpr const auto& names_of(RunEnd) { return kRunEnds; }

template <typename PerEnd>
struct BothEnds {
  const PerEnd& operator[](RunEnd end) const { return end == RunEnd::kClient ? client : server; }
  PerEnd& operator[](RunEnd end) { return end == RunEnd::kClient ? client : server; }

  PerEnd client;
  PerEnd server;
  RACKGAUGE_FIELDS(client, server)
};

}  // namespace rackgauge
