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

constexpr double kBytesPerMegabit = 125'000;

constexpr auto kLinkFiles = std::to_array<Named<MetricFamily>>({
    {"mtu", {"node_network_mtu_bytes", kGauge, "The largest packet"}},
    {"carrier", {"node_network_carrier", kGauge, "Whether the link has a signal"}},
    {"carrier_changes", {"node_network_carrier_changes_total", kCounter, "Times that the signal came or went"}},
});

constexpr auto kWanted = std::to_array<std::string_view>(
    {"ActiveOpens",       "CurrEstab",   "InDatagrams",  "InErrors",        "InErrs",
     "InOctets",          "InSegs",      "ListenDrops",  "ListenOverflows", "NoPorts",
     "OutDatagrams",      "OutOctets",   "OutRsts",      "OutSegs",         "PassiveOpens",
     "RcvbufErrors",      "RetransSegs", "SndbufErrors", "TCPBacklogDrop",  "TCPFastRetrans",
     "TCPLostRetransmit", "TCPOFOQueue", "TCPRcvQDrop",  "TCPSynRetrans",   "TCPTimeouts"});
static_assert(std::ranges::is_sorted(kWanted));

// Lines come in pairs: a protocol and its names, then the protocol and its numbers.
void read_pairs(std::string_view rest, ScrapeContext& in) {
  std::string name;
  while (!rest.empty()) {
    std::string_view names = take_line(rest);
    std::string_view numbers = take_line(rest);
    const std::string_view protocol = take_until(names, ':');
    if (protocol != take_until(numbers, ':')) continue;
    if (protocol != "Tcp" && protocol != "TcpExt" && protocol != "Udp" && protocol != "IpExt") continue;
    for (std::string_view field; !(field = take_word(names)).empty();) {
      const std::string_view number = take_word(numbers);
      if (!std::ranges::binary_search(kWanted, field)) continue;
      (name = "node_netstat_").append(protocol).append("_").append(field);
      in.add({name, kUntyped, "From /proc/net/snmp or netstat"}, to_number(number));
    }
  }
}

}  // namespace

void read_network(ScrapeContext& in) {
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

void read_tcp(ScrapeContext& in) {
  for (const char* file : {"net/snmp", "net/netstat"}) read_pairs(in.text(in.proc, file), in);
}

}  // namespace rackgauge::sources
