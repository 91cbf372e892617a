#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr std::array kNetworkColumns = {
    "node_network_receive_bytes_total",      "node_network_receive_packets_total",
    "node_network_receive_errs_total",       "node_network_receive_drop_total",
    "node_network_receive_fifo_total",       "node_network_receive_frame_total",
    "node_network_receive_compressed_total", "node_network_receive_multicast_total",
    "node_network_transmit_bytes_total",     "node_network_transmit_packets_total",
    "node_network_transmit_errs_total",      "node_network_transmit_drop_total",
    "node_network_transmit_fifo_total",      "node_network_transmit_colls_total",
    "node_network_transmit_carrier_total",   "node_network_transmit_compressed_total"};

void read_interfaces(ScrapeContext& in) {
  for (std::string_view rest = in.text(in.proc, "net/dev"); !rest.empty();) {
    std::string_view line = take_line(rest);
    const size_t colon = line.rfind(':');
    if (colon == std::string_view::npos) continue;
    const std::string_view device = trim(line.substr(0, colon));
    line.remove_prefix(colon + 1);
    for (const char* name : kNetworkColumns)
      in.add({name, kCounter, "From /proc/net/dev"}, {{"device", device}}, take_number(line));
  }
}

}  // namespace

Source network(const Settings& /*settings*/) { return read_interfaces; }

}  // namespace rackgauge::sources
