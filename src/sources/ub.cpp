#include "base/units.h"
#include "inventory/port.h"
#include "sources/registry.h"
#include "sources/ub_statistics.h"

namespace rackgauge::sources {
namespace {

constexpr std::array kUbCounters = {"rackgauge_ub_transmit_packets_total", "rackgauge_ub_receive_packets_total",
                                    "rackgauge_ub_transmit_bytes_total",   "rackgauge_ub_receive_bytes_total",
                                    "rackgauge_ub_transmit_errors_total",  "rackgauge_ub_receive_errors_total"};

// On a native UB link udma counts only packets, and gives zeros for the rest. Over Ethernet it keeps all six. Only a
// count that is not zero tells the two apart.
std::span<const uint64_t> kept_counters(const UbStatistics& counts) {
  constexpr size_t kPacketCounters = 2;
  const std::span<const uint64_t> all = counts;
  const bool keeps_all = std::ranges::any_of(all.subspan(kPacketCounters), [](uint64_t count) { return count > 0; });
  return keeps_all ? all : all.first(kPacketCounters);
}

}  // namespace

void read_ub_traffic(std::span<const inventory::Entry> devices, const NetlinkFamily& ubcore,
                     const NetlinkExchange& exchange, ScrapeContext& in) {
  for (const inventory::Entry& device : devices) {
    // A bond has no statistics; its members count its traffic.
    if (inventory::is_ub_bond(device.name)) continue;
    try {
      const UbStatistics statistics = ask_ub_statistics(device.name, ubcore, exchange);
      const std::span<const uint64_t> counts = kept_counters(statistics);
      for (size_t index = 0; index < counts.size(); ++index) {
        in.add({kUbCounters[index], kCounter, "Traffic of the UnifiedBus device"}, {{"device", device.name}},
               static_cast<double>(counts[index]));
      }
    } catch (const Error& error) {
      in.note(SourceState::kFailed, error.what());
    }
  }
}

void read_ub(ScrapeContext& in) {
  const std::vector<inventory::Entry> devices = in.devices().ub_devices();
  for (const inventory::Entry& device : devices) {
    for (const auto& [port, folder] : in.devices().ub_ports(device)) {
      const std::initializer_list<Label> labels = {{"device", device.name}, {"port", port}};
      in.add({"rackgauge_ub_port_state_id", kGauge, "1 down, 2 initialising, 3 armed, 4 active"}, labels,
             in.number(folder, "state"));
      in.add({"rackgauge_ub_port_lanes", kGauge, "The link's width"}, labels, in.number(folder, "active_width"));
      in.add({"rackgauge_ub_port_speed_bytes_per_second", kGauge, "The link's speed"}, labels,
             scaled(inventory::ub_gigabits(in.number(folder, "active_speed")), kBytesPerGigabit));
    }
  }
  if (devices.empty()) return;
  const NetlinkExchange exchange = generic_netlink();
  const std::optional<NetlinkFamily> ubcore = NetlinkFamily::find("UBCORE_GENL", exchange);
  if (!ubcore) return in.note(SourceState::kAbsent, "the kernel has no UBCORE_GENL, so there are no traffic counters");
  read_ub_traffic(devices, *ubcore, exchange, in);
}

}  // namespace rackgauge::sources
