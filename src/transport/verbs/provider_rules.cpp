#include "transport/verbs/provider_rules.h"

#include <algorithm>
#include <array>

namespace rackgauge::verbs {
namespace {

constexpr uint32_t kMellanoxVendor = 0x02c9;
constexpr uint32_t kHuaweiVendor = 0x19e5;
// ConnectX-3 and ConnectX-3 Pro, each with its virtual function.
constexpr auto kConnectX3Parts = std::to_array<uint32_t>({4099, 4100, 4103, 4104});

}  // namespace

std::optional<uint32_t> most_inline_below(uint32_t refused, const InlineTrial& trial) {
  if (refused == 0 || !trial(0)) return std::nullopt;
  uint32_t accepted = 0;
  while (refused - accepted > 1) {
    const uint32_t middle = accepted + (refused - accepted) / 2;
    const std::optional<uint32_t> granted = trial(middle);
    if (granted && *granted < middle) return granted;
    (granted ? accepted : refused) = middle;
  }
  return accepted;
}

uint32_t default_mtu(uint32_t active_mtu, uint32_t vendor_id, uint32_t part_id) {
  const bool is_connectx3 = vendor_id == kMellanoxVendor && std::ranges::count(kConnectX3Parts, part_id) > 0;
  return is_connectx3 ? std::min(active_mtu, 2048U) : active_mtu;
}

bool receives_through_cpu(uint32_t vendor_id) { return vendor_id == kHuaweiVendor; }

}  // namespace rackgauge::verbs
