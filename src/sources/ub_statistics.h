// The traffic counters of a UnifiedBus device, which the kernel gives over generic netlink, as to urma_admin.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "sources/source.h"

namespace rackgauge::sources {

// Sends one netlink message and gives the first that comes back. Throws if none does.
using NetlinkExchange = std::function<std::string(const std::string& request)>;
NetlinkExchange generic_netlink();

struct NetlinkFamily {
  // Nothing if the kernel does not have it.
  static std::optional<NetlinkFamily> find(const std::string& name, const NetlinkExchange& exchange);

  uint16_t id;
  uint32_t last_attribute;
};

// Packets sent and received, bytes sent and received, and errors in sending and in receiving.
using UbStatistics = std::array<uint64_t, 6>;

// Throws if the kernel refuses.
UbStatistics ask_ub_statistics(const std::string& device, const NetlinkFamily& ubcore, const NetlinkExchange& exchange);

// Adds the counters that each of the devices keeps.
void read_ub_traffic(std::span<const inventory::Entry> devices, const NetlinkFamily& ubcore,
                     const NetlinkExchange& exchange, ScrapeContext& in);

}  // namespace rackgauge::sources
