// Network interfaces and bonds.
#include "sources/registry.h"
#include "sources/rows.h"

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

constexpr auto kLinkFiles = std::to_array<FileRow>({
    {"mtu", {"node_network_mtu_bytes", kGauge, "The largest packet"}},
    {"carrier", {"node_network_carrier", kGauge, "Whether the link has a signal"}},
    {"carrier_changes", {"node_network_carrier_changes_total", kCounter, "Times that the signal came or went"}},
    {"carrier_up_count", {"node_network_carrier_up_changes_total", kCounter, "Times that the signal came"}},
    {"carrier_down_count", {"node_network_carrier_down_changes_total", kCounter, "Times that the signal went"}},
    {"dormant", {"node_network_dormant", kGauge, "Whether it waits for something such as 802.1X"}},
    {"statistics/rx_nohandler", {"node_network_receive_nohandler_total", kCounter, "Packets that nothing took"}},
    {"addr_assign_type", {"node_network_address_assign_type", kGauge, "0 permanent, 1 random, 2 taken over, 3 set"}},
    {"name_assign_type", {"node_network_name_assign_type", kGauge, "1 numbered, 2 predictable, 3 user's, 4 renamed"}},
    {"dev_id", {"node_network_device_id", kGauge, "Which of the devices with its address it is"}},
    {"ifindex", {"node_network_iface_id", kGauge, "Its index"}},
    {"iflink", {"node_network_iface_link", kGauge, "The index of the interface that it is linked to"}},
    {"link_mode", {"node_network_iface_link_mode", kGauge, "1 if a program decides when it is up"}},
    {"netdev_group", {"node_network_net_dev_group", kGauge, "Its group"}},
    {"tx_queue_len", {"node_network_transmit_queue_length", kGauge, "Packets that may wait to be sent"}},
    {"type", {"node_network_protocol_type", kGauge, "1 Ethernet, 32 InfiniBand, 772 loopback"}},
});

void read_link(const std::string& device, const std::string& folder, ScrapeContext& in) {
  const std::string state(in.text(folder, "operstate"));
  if (state.empty()) return;
  const std::initializer_list<Label> labels = {{"device", device}};
  in.add({"node_network_up", kGauge, "Whether its state is up"}, labels, state == "up" ? 1 : 0);
  add_files(folder, kLinkFiles, labels, in);
  in.add({"node_network_speed_bytes", kGauge, "The link's rate, in bytes a second"}, labels,
         scaled(inventory::link_megabits(in.text_if_any(folder, "speed")), kBytesPerMegabit));
  const std::optional<double> flags = to_number(in.text_if_any(folder, "flags"));
  in.add({"node_network_flags", kGauge, "Its IFF_ bits"}, labels, flags);
  // IFF_UP is the lowest bit.
  const char* const admin_state = !flags ? "unknown" : std::fmod(*flags, 2) == 1 ? "up" : "down";
  InfoLabels()
      .read(folder, {{"address", "address"}, {"broadcast", "broadcast"}, {"duplex", "duplex"}, {"ifalias", "ifalias"}},
            in)
      .set("adminstate", admin_state)
      .set("device", device)
      .set("operstate", state)
      .add_to({"node_network_info", kGauge, "The address and states of each interface"}, in);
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
  for (const auto& [device, folder] : in.devices().interfaces()) read_link(device, folder, in);
}

void read_bonding(ScrapeContext& in) {
  const std::string interfaces = in.sys + "class/net/";
  const std::string masters(in.text(interfaces, "bonding_masters"));
  std::string_view rest = masters;
  for (std::string_view master; !(master = take_word(rest)).empty();) {
    if (!in.exists(interfaces, master, "/bonding/slaves")) continue;
    const std::string names(in.text(interfaces, master, "/bonding/slaves"));
    double slaves = 0;
    double active = 0;
    std::string_view left = names;
    for (std::string_view slave; !(slave = take_word(left)).empty(); ++slaves) {
      // Kernels before 3.13 call the link to a slave otherwise.
      const char* const link = in.exists(interfaces, master, "/slave_", slave) ? "/slave_" : "/lower_";
      if (in.text(interfaces, master, link, slave, "/bonding_slave/mii_status") == "up") ++active;
    }
    in.add({"node_bonding_slaves", kGauge, "The interfaces of each bond"}, {{"master", master}}, slaves);
    in.add({"node_bonding_active", kGauge, "Those of them whose link is up"}, {{"master", master}}, active);
  }
}

}  // namespace rackgauge::sources
