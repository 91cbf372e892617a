#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr double kBytesPerMegabit = 125'000;

constexpr auto kLinkFiles = std::to_array<Named<MetricFamily>>({
    {"mtu", {"node_network_mtu_bytes", kGauge, "The largest packet"}},
    {"carrier", {"node_network_carrier", kGauge, "Whether the link has a signal"}},
    {"carrier_changes", {"node_network_carrier_changes_total", kCounter, "Times that the signal came or went"}},
});

void read_links(ScrapeContext& in) {
  for (const auto& [device, folder] : in.devices().interfaces()) {
    const std::string_view state = in.text(folder, "operstate");
    if (state.empty()) continue;
    in.add({"node_network_up", kGauge, "Whether its state is up"}, {{"device", device}}, state == "up" ? 1 : 0);
    for (const auto& [file, family] : kLinkFiles)
      in.add(family, {{"device", device}}, to_number(in.text_if_any(folder, file)));
    // An unknown speed reads -1.
    if (const std::optional<double> speed = to_number(in.text_if_any(folder, "speed")); speed > 0) {
      in.add({"node_network_speed_bytes", kGauge, "The link's rate, in bytes a second"}, {{"device", device}},
             *speed * kBytesPerMegabit);
    }
  }
}

}  // namespace

Source links(const Settings& /*settings*/) { return read_links; }

}  // namespace rackgauge::sources
