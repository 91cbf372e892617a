// The line rate of a rail, and the payload that it can carry.
#include <bit>

#include "mesh/rails.h"
#include "stats/median.h"

namespace rackgauge::mesh {

uint64_t rdma_packet_payload(uint64_t port_mtu, std::optional<uint64_t> path_mtu) {
  // What the kernel takes off an interface's MTU before it picks RoCE's, which is a power of two.
  constexpr uint64_t kRoceHeaders = 96;
  constexpr uint64_t kSmallestMtu = 256;
  constexpr uint64_t kLargestMtu = 4096;
  if (path_mtu || port_mtu == 0) return path_mtu.value_or(kLargestMtu);
  return std::bit_floor(std::clamp(port_mtu, kSmallestMtu + kRoceHeaders, kLargestMtu + kRoceHeaders) - kRoceHeaders);
}

std::optional<LineRate> line_rate_of(const Rail& rail, std::span<const Node> nodes, const RailOptions& options) {
  // With the timestamp option, which Linux uses by default.
  constexpr uint64_t kTcpOverIpv4 = 20 + 32;
  constexpr uint64_t kTcpOverIpv6 = 40 + 32;
  std::vector<double> rates;
  std::vector<double> mtus;
  LinkPath path{.uses_tcp = options.uses_tcp};
  std::string link_layer;
  for (size_t rank = 0; rank < nodes.size(); ++rank) {
    const std::optional<Port>& port = rail.ports[rank];
    if (!port) continue;
    rates.push_back(port->is_hardware ? static_cast<double>(port->bits_per_s) : 0);
    mtus.push_back(static_cast<double>(port->mtu));
    if (options.uses_tcp)
      path.header_bytes = port->address.find(':') == std::string::npos ? kTcpOverIpv4 : kTcpOverIpv6;
    if (const auto card = nodes[rank].cards.find(port->label()); card != nodes[rank].cards.end())
      link_layer = card->second.substr(card->second.rfind(' ') + 1);
  }
  if (rates.empty()) return std::nullopt;
  if (const double rate = lower_median(rates); rate > 0) path.ports.client.bits_per_s = static_cast<uint64_t>(rate);
  const auto mtu = static_cast<uint64_t>(lower_median(mtus));
  path.facts = {{"mtu_bytes", options.adapters ? rdma_packet_payload(mtu, options.path_mtu) : mtu},
                {"link_layer", link_layer}};
  std::optional<LineRate> line = rackgauge::line_rate_of(path, options.expected_bits_per_s);
  if (!line) return line;
  line->source = options.expected_bits_per_s ? kExpectedRate : "ports";
  if (options.is_bidirectional) line->payload_bytes_per_s *= 2;
  return line;
}

std::string Rail::bandwidth_words(double bytes_per_s) const {
  if (!line_rate) return format_bit_rate(bytes_per_s);
  return fmt::format("{} ({} of {})", format_bit_rate(bytes_per_s),
                     format_percent(bytes_per_s / line_rate->payload_bytes_per_s),
                     has_expected_rate() ? "--expect" : "line rate");
}

}  // namespace rackgauge::mesh
