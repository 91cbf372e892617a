// The counters of the network stack: its protocols, its receive queues and its connection tracking.
#include "base/topology.h"
#include "sources/registry.h"
#include "sources/rows.h"

namespace rackgauge::sources {
namespace {

// After "node_netstat_": node_exporter's choice, and a few more that explain a slow TCP link.
constexpr auto kNetstatFields = std::to_array<std::string_view>({"Icmp6_InErrors",
                                                                 "Icmp6_InMsgs",
                                                                 "Icmp6_OutMsgs",
                                                                 "Icmp_InErrors",
                                                                 "Icmp_InMsgs",
                                                                 "Icmp_OutMsgs",
                                                                 "Ip6_InOctets",
                                                                 "Ip6_OutOctets",
                                                                 "IpExt_InOctets",
                                                                 "IpExt_OutOctets",
                                                                 "Ip_Forwarding",
                                                                 "TcpExt_ListenDrops",
                                                                 "TcpExt_ListenOverflows",
                                                                 "TcpExt_SyncookiesFailed",
                                                                 "TcpExt_SyncookiesRecv",
                                                                 "TcpExt_SyncookiesSent",
                                                                 "TcpExt_TCPBacklogDrop",
                                                                 "TcpExt_TCPFastRetrans",
                                                                 "TcpExt_TCPLostRetransmit",
                                                                 "TcpExt_TCPOFOQueue",
                                                                 "TcpExt_TCPRcvQDrop",
                                                                 "TcpExt_TCPSynRetrans",
                                                                 "TcpExt_TCPTimeouts",
                                                                 "Tcp_ActiveOpens",
                                                                 "Tcp_CurrEstab",
                                                                 "Tcp_InErrs",
                                                                 "Tcp_InSegs",
                                                                 "Tcp_OutRsts",
                                                                 "Tcp_OutSegs",
                                                                 "Tcp_PassiveOpens",
                                                                 "Tcp_RetransSegs",
                                                                 "Udp6_InDatagrams",
                                                                 "Udp6_InErrors",
                                                                 "Udp6_NoPorts",
                                                                 "Udp6_OutDatagrams",
                                                                 "Udp6_RcvbufErrors",
                                                                 "Udp6_SndbufErrors",
                                                                 "UdpLite6_InErrors",
                                                                 "UdpLite_InErrors",
                                                                 "Udp_InDatagrams",
                                                                 "Udp_InErrors",
                                                                 "Udp_NoPorts",
                                                                 "Udp_OutDatagrams",
                                                                 "Udp_RcvbufErrors",
                                                                 "Udp_SndbufErrors"});
static_assert(std::ranges::is_sorted(kNetstatFields));

constexpr std::string_view kNetstatPrefix = "node_netstat_";

// `name` is scratch space.
void add_netstat_field(std::string_view protocol, std::string_view field, std::string_view number, std::string& name,
                       ScrapeContext& in) {
  (name = kNetstatPrefix).append(protocol).append(1, '_').append(field);
  if (std::ranges::binary_search(kNetstatFields, std::string_view(name).substr(kNetstatPrefix.size())))
    in.add({name, kUntyped, "From /proc/net/snmp, snmp6 or netstat"}, to_number(number));
}

// The columns of /proc/net/softnet_stat. Linux 5.10 added the last, and the CPU's number after it.
constexpr auto kSoftnetColumns = std::to_array<Column>({
    {{"node_softnet_processed_total", kCounter, "Packets that each CPU received"}},
    {{"node_softnet_dropped_total", kCounter, "Packets that found its backlog full"}},
    {{"node_softnet_times_squeezed_total", kCounter, "Times that its budget ran out with work left"}},
    {},
    {},
    {},
    {},
    {},
    {{"node_softnet_cpu_collision_total", kCounter, "Times that a transmit lock was taken; 0 since Linux 4.7"}},
    {{"node_softnet_received_rps_total", kCounter, "Times that another CPU woke it to receive"}},
    {{"node_softnet_flow_limit_count_total", kCounter, "Packets dropped to keep one flow from filling its backlog"}},
    {{"node_softnet_backlog_len", kGauge, "Packets in its backlog"}},
});

constexpr auto kConntrackFiles = std::to_array<FileRow>({
    {"nf_conntrack_count", {"node_nf_conntrack_entries", kGauge, "Connections that are tracked"}},
    {"nf_conntrack_max", {"node_nf_conntrack_entries_limit", kGauge, "The most that can be"}},
});

constexpr auto kConntrackColumns = std::to_array<std::string_view>(
    {"found", "invalid", "ignore", "insert", "insert_failed", "drop", "early_drop", "search_restart"});

}  // namespace

void read_netstat(ScrapeContext& in) {
  std::string name;
  for (const char* file : {"net/snmp", "net/netstat"}) {
    // Lines come in pairs: a protocol and its names, then the protocol and its numbers.
    for (std::string_view rest = in.text(in.proc, file); !rest.empty();) {
      std::string_view names = take_line(rest);
      std::string_view numbers = take_line(rest);
      const std::string_view protocol = take_until(names, ':');
      if (protocol != take_until(numbers, ':') || protocol == "MPTcpExt") continue;
      for (std::string_view field; !(field = take_word(names)).empty();)
        add_netstat_field(protocol, field, take_word(numbers), name, in);
    }
  }
}

// Lines like "Udp6InErrors 0".
void read_ipv6(ScrapeContext& in) {
  std::string name;
  for (std::string_view rest = in.text(in.proc, "net/snmp6"); !rest.empty();) {
    std::string_view line = take_line(rest);
    const std::string_view word = take_word(line);
    const size_t field = word.find('6') + 1;
    add_netstat_field(word.substr(0, field), word.substr(field), take_word(line), name, in);
  }
}

void read_softnet(ScrapeContext& in) {
  std::string_view rest = in.text(in.proc, "net/softnet_stat");
  // There is a line for each CPU that is online, so without their numbers the lines go by that list.
  std::string text;
  CpuList online;
  if (!rest.empty() && word_at(kSoftnetColumns.size(), rest.substr(0, rest.find('\n'))).empty()) {
    rest = text = rest;
    if (const std::string_view list = in.text(in.sys, "devices/system/cpu/online"); !list.empty())
      online = parse_cpu_list(list);
  }
  for (size_t row = 0; !rest.empty(); ++row) {
    const std::string_view line = take_line(rest);
    const size_t cpu = parse_number<size_t>(word_at(kSoftnetColumns.size(), line), 16)
                           .value_or(row < online.size() ? online[row] : row);
    add_columns(line, kSoftnetColumns, {{"cpu", std::to_string(cpu)}}, in, from_hex);
  }
}

void read_conntrack(ScrapeContext& in) {
  add_files(in.proc + "sys/net/netfilter/", kConntrackFiles, {}, in);
  // A heading, and then a line for each CPU. The kernel has given some columns new meanings, so they go by name.
  std::string_view rest = in.text(in.proc, "net/stat/nf_conntrack");
  const std::string_view heading = take_line(rest);
  std::array<std::optional<double>, kConntrackColumns.size()> sums;
  while (!rest.empty()) {
    std::string_view line = take_line(rest);
    for (std::string_view names = heading; !line.empty();) {
      const auto* const column = std::ranges::find(kConntrackColumns, take_word(names));
      const std::optional<double> count = from_hex(take_word(line));
      if (column == kConntrackColumns.end() || !count) continue;
      std::optional<double>& sum = sums[column - kConntrackColumns.begin()];
      sum = sum.value_or(0) + *count;
    }
  }
  for (size_t index = 0; index < sums.size(); ++index) {
    in.add({fmt::format("node_nf_conntrack_stat_{}", kConntrackColumns[index]), kGauge,
            "From /proc/net/stat/nf_conntrack, for all CPUs"},
           sums[index]);
  }
}

}  // namespace rackgauge::sources
