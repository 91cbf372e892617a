// What a drop-in can settle only once it has seen its adapter. A fault of the adapter is left for the run to meet,
// which tells the other end too.
#pragma once

#include "compat/test.h"
#include "inventory/sysfs.h"

namespace rackgauge::compat {

// Lowers the MTU and the sizes where the originals do, and chooses the GID for --ipv6. Each change to what was typed
// adds a notice.
void fit_to_adapter(const SystemFiles& files, DropInPlan& plan);

// The index of the RoCE port's best IPv6 GID: a global one before a link-local one, then RoCE v2 before v1, then the
// first. None if it has no such GID.
std::optional<unsigned> best_ipv6_gid(const inventory::Sysfs& sysfs, const inventory::Entry& port);

}  // namespace rackgauge::compat
