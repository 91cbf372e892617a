// What `events` and `metrics` show.
#pragma once

#include <vector>

#include "cpu/metrics/metric.h"

namespace rackgauge {

struct Listing {
  const cpu::Catalog* catalog;
  std::vector<cpu::Problem> problems;
  bool everything = false;  // No name was given.
  std::optional<Error> failure;
};

struct EventListing : Listing {
  std::vector<cpu::Event> events;
};

struct MetricListing : Listing {
  std::vector<cpu::Metric> metrics;
  std::vector<cpu::Figure> figures;  // One for each.
  bool counts_given = false;
};

// An event's encodings, one for each kind of PMU. The other instances differ only in their type.
struct PmuKind {
  const cpu::Encoding* first;
  std::vector<const cpu::Encoding*> instances;
};
std::vector<PmuKind> pmu_kinds_of(const cpu::Event& event);

}  // namespace rackgauge
