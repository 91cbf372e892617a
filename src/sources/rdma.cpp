#include "base/units.h"
#include "sources/registry.h"
#include "sources/rows.h"

namespace rackgauge::sources {
namespace {

// The kernel's files, and what node_exporter calls them between "node_infiniband_" and "_total".
constexpr auto kKnown = std::to_array<Named<std::string_view>>({
    {"VL15_dropped", "vl15_dropped"},
    {"duplicate_request", "duplicate_requests_packets"},
    {"excessive_buffer_overrun_errors", "excessive_buffer_overrun_errors"},
    {"implied_nak_seq_err", "implied_nak_seq_errors"},
    {"link_downed", "link_downed"},
    {"link_error_recovery", "link_error_recovery"},
    {"local_ack_timeout_err", "local_ack_timeout_errors"},
    {"local_link_integrity_errors", "local_link_integrity_errors"},
    {"multicast_rcv_packets", "multicast_packets_received"},
    {"multicast_xmit_packets", "multicast_packets_transmitted"},
    {"np_cnp_sent", "np_cnp_packets_sent"},
    {"np_ecn_marked_roce_packets", "np_ecn_marked_roce_packets_received"},
    {"out_of_buffer", "out_of_buffer_drops"},
    {"out_of_sequence", "out_of_sequence_packets_received"},
    {"packet_seq_err", "packet_sequence_errors"},
    {"port_rcv_constraint_errors", "port_constraint_errors_received"},
    {"port_rcv_data", "port_data_received_bytes"},
    {"port_rcv_discards", "port_discards_received"},
    {"port_rcv_errors", "port_errors_received"},
    {"port_rcv_packets", "port_packets_received"},
    {"port_rcv_remote_physical_errors", "port_receive_remote_physical_errors"},
    {"port_rcv_switch_relay_errors", "port_receive_switch_relay_errors"},
    {"port_xmit_constraint_errors", "port_constraint_errors_transmitted"},
    {"port_xmit_data", "port_data_transmitted_bytes"},
    {"port_xmit_discards", "port_discards_transmitted"},
    {"port_xmit_packets", "port_packets_transmitted"},
    {"port_xmit_wait", "port_transmit_wait"},
    {"req_cqe_error", "req_cqes_errors"},
    {"req_cqe_flush_error", "req_cqes_flush_errors"},
    {"req_remote_access_errors", "req_remote_access_errors"},
    {"req_remote_invalid_request", "req_remote_invalid_request_errors"},
    {"resp_cqe_error", "resp_cqes_errors"},
    {"resp_cqe_flush_error", "resp_cqes_flush_errors"},
    {"resp_local_length_error", "resp_local_length_errors"},
    {"resp_remote_access_errors", "resp_remote_access_errors"},
    {"rnr_nak_retry_err", "rnr_nak_retry_packets_received"},
    {"roce_adp_retrans", "roce_adp_retransmits"},
    {"roce_adp_retrans_to", "roce_adp_retransmits_timeout"},
    {"roce_slow_restart", "roce_slow_restart_used"},
    {"roce_slow_restart_cnps", "roce_slow_restart_cnps"},
    {"roce_slow_restart_trans", "roce_slow_restart"},
    {"rp_cnp_handled", "rp_cnp_packets_handled"},
    {"rp_cnp_ignored", "rp_cnp_ignored_packets_received"},
    {"rx_atomic_requests", "rx_atomic_requests"},
    {"rx_dct_connect", "rx_dct_connect_requests"},
    {"rx_icrc_encapsulated", "rx_icrc_encapsulated_errors"},
    {"rx_read_requests", "rx_read_requests"},
    {"rx_write_requests", "rx_write_requests"},
    {"symbol_error", "symbol_error"},
    {"unicast_rcv_packets", "unicast_packets_received"},
    {"unicast_xmit_packets", "unicast_packets_transmitted"},
});
static_assert(std::ranges::is_sorted(kKnown, {}, &Named<std::string_view>::name));

// The same for the folder counters_ext, which Mellanox's own driver had before the kernel's counters grew to 64 bits.
constexpr auto kExtended = std::to_array<FileRow>({
    {"port_rcv_data_64", {"node_infiniband_legacy_data_received_bytes_total", kCounter, "Bytes received"}, 0.25},
    {"port_xmit_data_64", {"node_infiniband_legacy_data_transmitted_bytes_total", kCounter, "Bytes sent"}, 0.25},
    {"port_rcv_packets_64", {"node_infiniband_legacy_packets_received_total", kCounter, "Packets received"}},
    {"port_xmit_packets_64", {"node_infiniband_legacy_packets_transmitted_total", kCounter, "Packets sent"}},
    {"port_unicast_rcv_packets", {"node_infiniband_legacy_unicast_packets_received_total", kCounter, "Unicast in"}},
    {"port_unicast_xmit_packets",
     {"node_infiniband_legacy_unicast_packets_transmitted_total", kCounter, "Unicast out"}},
    {"port_multicast_rcv_packets",
     {"node_infiniband_legacy_multicast_packets_received_total", kCounter, "Multicast in"}},
    {"port_multicast_xmit_packets",
     {"node_infiniband_legacy_multicast_packets_transmitted_total", kCounter, "Multicast out"}},
});

// InfiniBand counts data in words.
constexpr double kBytesPerWord = 4;

constexpr MetricFamily kOther{
    "rackgauge_rdma_counter_total", kCounter,
    "A counter from the port's counters or hw_counters directory that has no series of its own"};
constexpr MetricFamily kLevel{"rackgauge_rdma_statistic", kGauge,
                              "A value from the port's hw_counters directory that is a gauge, not a counter"};

// The kernel does not say which of a driver's statistics are levels. These are Broadcom's, such as active_qps.
bool is_level(std::string_view file) { return file.starts_with("active_") || file.starts_with("watermark_"); }

// `port` is empty for the device's own.
void read_counters(const std::string& folder, std::string_view device, std::string_view port, ScrapeContext& in) {
  std::string name;
  for (const std::string& file : in.recent_names_in(folder)) {
    const std::optional<double> value = in.number(folder, file);
    const auto* const known = std::ranges::lower_bound(kKnown, file, {}, &Named<std::string_view>::name);
    if (file == "lifespan") {
      in.add({"node_infiniband_lifespan_seconds", kGauge, "How long the kernel reuses a reading of hw_counters"},
             {{"device", device}, {"port", port}}, divided(value, 1000));
    } else if (known == kKnown.end() || known->name != file || port.empty()) {
      in.add(is_level(file) ? kLevel : kOther, {{"counter", file}, {"device", device}, {"port", port}}, value);
    } else {
      (name = "node_infiniband_").append(known->value).append("_total");
      in.add({name, kCounter, "A counter of the RDMA port"}, {{"device", device}, {"port", port}},
             scaled(value, file.ends_with("_data") ? kBytesPerWord : 1));
    }
  }
}

void read_port(const std::string& folder, std::string_view device, std::string_view port, ScrapeContext& in) {
  // Such as "4: ACTIVE" and "100 Gb/sec (4X EDR)". A port without a cable may refuse to give a rate.
  const auto leading_number = [&](const char* file) {
    const std::string_view text = in.text_if_any(folder, file);
    return to_number(text.substr(0, text.find_first_of(": ")));
  };
  const std::initializer_list<Label> labels = {{"device", device}, {"port", port}};
  in.add({"node_infiniband_state_id", kGauge, "1 down, 2 initialising, 3 armed, 4 active"}, labels,
         leading_number("state"));
  in.add({"node_infiniband_physical_state_id", kGauge, "2 polling, 3 disabled, 5 up, 6 recovering"}, labels,
         leading_number("phys_state"));
  if (const std::optional<double> gigabits = leading_number("rate"); gigabits > 0)
    in.add({"node_infiniband_rate_bytes_per_second", kGauge, "The link's rate"}, labels, *gigabits * kBytesPerGigabit);
  for (const char* kind : {"counters/", "hw_counters/"}) read_counters(folder + kind, device, port, in);
  if (in.exists(folder, "counters_ext")) add_files(folder + "counters_ext/", kExtended, labels, in);
}

}  // namespace

void read_rdma(ScrapeContext& in) {
  const inventory::Sysfs sysfs = in.devices();
  for (const inventory::Entry& adapter : sysfs.rdma_adapters()) {
    const std::string& device = adapter.name;
    const auto text = [&](const char* file) { return std::string(in.text_if_any(adapter.folder, file)); };
    in.add({"node_infiniband_info", kGauge, "The board and firmware of each RDMA device"},
           {{"board_id", text("board_id")},
            {"device", device},
            {"firmware_version", text("fw_ver")},
            {"hca_type", text("hca_type")}},
           1);
    read_counters(adapter.folder + "hw_counters/", device, "", in);
    for (const inventory::Entry& port : sysfs.rdma_ports(adapter)) read_port(port.folder, device, port.name, in);
  }
}

}  // namespace rackgauge::sources
