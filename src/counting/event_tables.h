// What `events`, `metrics` and `stat` say about the tables that they use.
#pragma once

#include <functional>

#include "base/observer.h"
#include "cpu/events/catalog.h"
#include "result/cpu.h"

namespace rackgauge::cpu {

// Runs `look_up`, which adds the damaged entries that it meets to its argument. Then it fills in `tables` and tells the
// observer. It does that also if `look_up` throws, since a name may be unknown only because its file is damaged.
void look_up_in_tables(const CatalogSources& sources, const Catalog& catalog, EventTables& tables, Observer& observer,
                       const std::function<void(std::vector<Problem>&)>& look_up);

std::optional<Unavailable> as_unavailable(const std::optional<Obstacle>& obstacle);

}  // namespace rackgauge::cpu
