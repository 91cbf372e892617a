// What `rackgauge cpu`, `events` and `metrics` list.
#pragma once

#include "base/observer.h"
#include "cpu/metrics/metric.h"
#include "result/cpu.h"

namespace rackgauge::cpu {

// Runs `look_up`, which adds the damaged entries that it meets to its argument. Then it fills in `tables` and tells the
// observer. It does that also if `look_up` throws, since a name may be unknown only because its file is damaged.
void look_up_in_tables(const CatalogSources& sources, const Catalog& catalog, EventTables& tables, Observer& observer,
                       const std::function<void(std::vector<Problem>&)>& look_up);

std::optional<Unavailable> as_unavailable(const std::optional<Obstacle>& obstacle);

struct ListingPlan {
  CatalogSources sources;
  std::vector<std::string> names;  // Empty for all.
  // For metrics: the counts of events, and literals such as "#smt_on", by their names in lower case.
  std::vector<std::pair<std::string, double>> counts;
};

// Both throw if a name is unknown or damaged. If everything was asked for, damage anywhere throws, after the listing.
void list_events(const ListingPlan& plan, EventsResult& result, Observer& observer);
void list_metrics(const ListingPlan& plan, MetricsResult& result, Observer& observer);

void add_events(std::span<const Event> events, EventsResult& result);
// `figure` is what the metric came to, if it was worked out.
void add_metric(const Metric& metric, const std::optional<Figure>& figure, const Catalog& catalog,
                MetricsResult& result);

// If the user names the CPU, this machine says nothing about it, though a stand-in for /sys does.
void identify(const CatalogSources& plan, CpuResult& result);

}  // namespace rackgauge::cpu
