// How many sockets and neighbours there are, and what waits in them.
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

// Lines like "TCP: inuse 4 orphan 0 mem 1". A protocol's "mem" is in pages.
void read_sockstat(std::string_view rest, ScrapeContext& in) {
  while (!rest.empty()) {
    std::string_view line = take_line(rest);
    std::string prefix = "node_sockstat_";
    append_name(prefix, take_until(line, ':')) += '_';
    for (std::string_view field; !(field = take_word(line)).empty();) {
      const std::optional<double> value = take_number(line);
      std::string name = prefix;
      in.add({append_name(name, field), kGauge, "From /proc/net/sockstat or sockstat6"}, value);
      if (field == "mem")
        in.add({name + "_bytes", kGauge, "The same in bytes"}, scaled(value, static_cast<double>(getpagesize())));
    }
  }
}

// The kernel's TCP states, from 1 up.
constexpr auto kTcpStates =
    std::to_array<std::string_view>({"established", "syn_sent", "syn_recv", "fin_wait1", "fin_wait2", "time_wait",
                                     "close", "close_wait", "last_ack", "listen", "closing"});

struct SocketTotals {
  // From a file like /proc/net/udp. Returns whether it has so much as a heading.
  bool add(std::string_view rest) {
    const bool has_heading = !take_line(rest).empty();
    while (!rest.empty()) {
      const std::string_view line = take_line(rest);
      const size_t state = parse_number<size_t>(word_at(3, line), 16).value_or(0) - 1;
      if (state >= states.size()) continue;
      ++states[state];
      // A listener's queues count connections, not bytes.
      if (kTcpStates[state] == "listen" && is_tcp) continue;
      std::string_view queues = word_at(4, line);
      sending += from_hex(take_until(queues, ':')).value_or(0);
      received += from_hex(queues).value_or(0);
    }
    return has_heading;
  }

  bool is_tcp = false;
  std::array<double, kTcpStates.size()> states{};
  double sending = 0;
  double received = 0;
};

void read_arp(std::string_view rest, ScrapeContext& in) {
  take_line(rest);
  std::map<std::string_view, double> entries;
  while (!rest.empty()) ++entries[word_at(5, take_line(rest))];
  entries.erase("");
  for (const auto& [device, count] : entries)
    in.add({"node_arp_entries", kGauge, "IPv4 neighbours of each interface"}, {{"device", device}}, count);
}

}  // namespace

void read_sockets(ScrapeContext& in) {
  for (const char* file : {"net/sockstat", "net/sockstat6"}) read_sockstat(in.text(in.proc, file), in);
  for (const auto& [version, file] : {std::pair{"v4", "net/udp"}, {"v6", "net/udp6"}}) {
    constexpr MetricFamily kQueues{"node_udp_queues", kGauge, "Bytes of memory that wait in all UDP sockets"};
    SocketTotals udp;
    if (!udp.add(in.text(in.proc, file))) continue;
    in.add(kQueues, {{"ip", version}, {"queue", "rx"}}, udp.received);
    in.add(kQueues, {{"ip", version}, {"queue", "tx"}}, udp.sending);
  }
  read_arp(in.text(in.proc, "net/arp"), in);
}

void read_tcpstat(ScrapeContext& in) {
  constexpr MetricFamily kStates{"node_tcp_connection_states", kGauge, "TCP sockets in each state, and their queues"};
  SocketTotals tcp{.is_tcp = true};
  if (!tcp.add(in.text(in.proc, "net/tcp"))) return;
  tcp.add(in.text(in.proc, "net/tcp6"));
  for (size_t state = 0; state < kTcpStates.size(); ++state)
    in.add(kStates, {{"state", kTcpStates[state]}}, tcp.states[state]);
  in.add(kStates, {{"state", "rx_queued_bytes"}}, tcp.received);
  in.add(kStates, {{"state", "tx_queued_bytes"}}, tcp.sending);
}

}  // namespace rackgauge::sources
