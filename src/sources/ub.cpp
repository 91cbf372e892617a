#include "base/units.h"
#include "sources/registry.h"
#include "sources/ub_speed.h"
#include "sources/ub_statistics.h"

namespace rackgauge::sources {
namespace {

constexpr std::array kUbCounters = {"rackgauge_ub_transmit_packets_total", "rackgauge_ub_receive_packets_total",
                                    "rackgauge_ub_transmit_bytes_total",   "rackgauge_ub_receive_bytes_total",
                                    "rackgauge_ub_transmit_errors_total",  "rackgauge_ub_receive_errors_total"};

void read_ports(const std::string& device, Reading& in) {
  const std::string folder = fmt::format("{}class/ubcore/{}/", in.sys, device);
  for (const std::string& name : in.names_in(folder)) {
    const std::string_view port = digits_after("port", name);
    if (port.empty()) continue;
    const std::initializer_list<Label> labels = {{"device", device}, {"port", port}};
    in.add({"rackgauge_ub_port_state_id", Kind::kGauge, "1 down, 2 initialising, 3 armed, 4 active"}, labels,
           in.number(folder, name, "/state"));
    in.add({"rackgauge_ub_port_lanes", Kind::kGauge, "The link's width"}, labels,
           in.number(folder, name, "/active_width"));
    const double speed = in.number(folder, name, "/active_speed").value_or(-1);
    if (speed >= 0 && speed < kUbGigabits.size()) {
      in.add({"rackgauge_ub_port_speed_bytes_per_second", Kind::kGauge, "The link's speed"}, labels,
             kUbGigabits[static_cast<size_t>(speed)] * kBytesPerGigabit);
    }
  }
}

void read_traffic(std::span<const std::string> devices, Reading& in) {
  const NetlinkExchange exchange = generic_netlink();
  const std::optional<NetlinkFamily> ubcore = NetlinkFamily::find("UBCORE_GENL", exchange);
  if (!ubcore) return in.note(State::kAbsent, "the kernel has no UBCORE_GENL, so there are no traffic counters");
  for (const std::string& device : devices) {
    try {
      const UbStatistics counts = ask_ub_statistics(device, *ubcore, exchange);
      for (size_t index = 0; index < counts.size(); ++index) {
        in.add({kUbCounters[index], Kind::kCounter, "Traffic of the UnifiedBus device"}, {{"device", device}},
               static_cast<double>(counts[index]));
      }
    } catch (const Error& error) {
      in.note(State::kFailed, error.what());
    }
  }
}

}  // namespace

Source ub(const Settings& /*settings*/) {
  return [](Reading& in) {
    std::vector<std::string> devices = in.names_in(in.sys, "class/ubcore");
    // The folder also holds the driver's own entry.
    std::erase(devices, "ubcore");
    for (const std::string& device : devices) read_ports(device, in);
    if (!devices.empty()) read_traffic(devices, in);
  };
}

}  // namespace rackgauge::sources
