#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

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

Source tcp(const Settings& /*settings*/) {
  return [](ScrapeContext& in) {
    for (const char* file : {"net/snmp", "net/netstat"}) read_pairs(in.text(in.proc, file), in);
  };
}

}  // namespace rackgauge::sources
