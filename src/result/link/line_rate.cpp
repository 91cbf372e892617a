#include "result/link/line_rate.h"

namespace rackgauge {
namespace {

// A queue discipline charges a packet for its Ethernet header alone. A wire adds the checksum, the preamble and the
// gap.
constexpr uint64_t kEthernetHeader = 14;
constexpr uint64_t kEthernetOnWire = kEthernetHeader + 4 + 8 + 12;
// The base transport header, and the invariant CRC.
constexpr uint64_t kRdmaTransport = 12 + 4;
// The local route header, and the variant CRC.
constexpr uint64_t kInfiniBandLink = 8 + 2;
constexpr uint64_t kUdpHeader = 8;
constexpr uint64_t kIpv4Header = 20;
constexpr uint64_t kIpv6Header = 40;

// Linux gives the signalling rate of InfiniBand's lanes up to FDR, and the data rate from EDR on.
double data_share_of_infiniband(uint64_t bits_per_s) {
  constexpr uint64_t kFdrLane = 14'000'000'000;
  constexpr uint64_t kEdrLane = 25'000'000'000;
  if (bits_per_s % kEdrLane == 0) return 1;
  return bits_per_s % kFdrLane == 0 ? 64.0 / 66 : 8.0 / 10;
}

template <typename Value>
std::optional<Value> fact_named(const LinkEntries& facts, std::string_view name) {
  for (const auto& [key, value] : facts) {
    if (key == name && std::holds_alternative<Value>(value)) return std::get<Value>(value);
  }
  return std::nullopt;
}

}  // namespace

std::optional<uint64_t> LinkPath::fact_number(std::string_view name) const { return fact_named<uint64_t>(facts, name); }

std::string LinkPath::fact_text(std::string_view name) const {
  return fact_named<std::string>(facts, name).value_or("");
}

bool LinkPath::is_black_hole(RunEnd from) const {
  return std::ranges::any_of(
      probes, [&](const PacketSizes& sizes) { return sizes.is_black_hole() && sizes.from.value_or(from) == from; });
}

std::optional<uint64_t> LinkPath::mtu_bytes() const {
  std::optional<uint64_t> mtu = fact_number("mtu_bytes");
  if (!mtu) mtu = fact_number("port_mtu_bytes");
  for (const PacketSizes& sizes : probes) {
    // An adapter cuts a long message into packets, so a long message that arrives does not prove a larger MTU.
    if (!uses_tcp && !sizes.is_black_hole()) continue;
    const uint64_t own = sizes.is_black_hole() ? mtu_for(sizes.passed_bytes) : sizes.passed_bytes;
    mtu = std::min(own, mtu.value_or(own));
  }
  return mtu;
}

std::optional<uint64_t> LinkPath::packet_payload_bytes() const {
  const std::optional<uint64_t> mtu = mtu_bytes();
  return mtu > header_bytes ? std::optional(*mtu - header_bytes) : std::nullopt;
}

std::optional<PacketFraming> LinkPath::framing() const {
  const std::optional<uint64_t> payload = packet_payload_bytes();
  if (!payload) return std::nullopt;
  const uint64_t ethernet = ports.client.bits_per_s || ports.server.bits_per_s ? kEthernetOnWire : kEthernetHeader;
  const auto with = [&](uint64_t headers) { return PacketFraming{*payload, *payload + headers}; };
  if (uses_tcp) return with(header_bytes + ethernet);
  const std::string layer = fact_text("link_layer");
  if (layer == "InfiniBand") return with(kRdmaTransport + kInfiniBandLink);
  if (layer != "Ethernet") return std::nullopt;
  const bool is_ipv4 = fact_text("gid").find(':') == std::string::npos;
  return with(kRdmaTransport + kUdpHeader + (is_ipv4 ? kIpv4Header : kIpv6Header) + ethernet);
}

std::optional<LineRate> line_rate_of(const LinkPath& path, std::optional<double> expected_bits_per_s) {
  std::optional<LineRate> rate;
  for (const auto& [name, end] : kRunEnds) {
    const std::optional<uint64_t> own = path.ports[end].bits_per_s;
    if (!own) continue;
    const double data_share = path.fact_text("link_layer") == "InfiniBand" ? data_share_of_infiniband(*own) : 1;
    const double bits_per_s = static_cast<double>(*own) * data_share;
    if (!rate || bits_per_s < rate->bits_per_s) rate = {bits_per_s, std::string(name)};
  }
  if (expected_bits_per_s) rate = {*expected_bits_per_s, kExpectedRate};
  if (!rate) return std::nullopt;
  rate->framing = path.framing();
  const auto [payload, line] = rate->framing.value_or(PacketFraming{1, 1});
  rate->payload_bytes_per_s = rate->bits_per_s / 8 * static_cast<double>(payload) / static_cast<double>(line);
  return rate;
}

}  // namespace rackgauge
