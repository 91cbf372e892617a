#include "transport/verbs/offer.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>

#include "base/error.h"

namespace rackgauge::verbs {
namespace {

constexpr std::array kTypeNames = {"InfiniBand", "RoCE v1", "RoCE v2"};

// Only two of one kind can talk. Routable ones rank higher.
int completion_source_of(const Gid& gid) {
  if (gid.is_ipv4()) return 2;
  return IN6_IS_ADDR_LINKLOCAL(&gid.address) ? 0 : 1;
}

ptrdiff_t common_bytes(const Gid& a, const Gid& b) {
  return std::ranges::mismatch(a.address.s6_addr, b.address.s6_addr).in1 - std::begin(a.address.s6_addr);
}

std::string table_of(const PortOffer& offer) {
  std::string text;
  for (const Gid& gid : offer.gids)
    text += fmt::format("{}{} ({})", text.empty() ? "" : ", ", gid.index, gid.describe());
  return fmt::format("{} offers {}", offer.device, text.empty() ? "none" : text);
}

}  // namespace

std::string format_gid(const in6_addr& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, &address, text.data(), text.size());
}

in6_addr parse_gid(const std::string& text) {
  in6_addr address{};
  if (inet_pton(AF_INET6, text.c_str(), &address) != 1) throw Error("the other end sent a malformed GID");
  return address;
}

std::string Gid::describe() const {
  const std::string text = format_gid(address);
  return fmt::format("{}, {}", is_ipv4() ? text.substr(text.rfind(':') + 1) : text,
                     kTypeNames[static_cast<size_t>(type)]);
}

PortOffer PortOffer::parse(std::string_view blob) {
  const Card card = Card::parse(blob);
  PortOffer offer{card.text("device"), card.number("ethernet") != 0, card.number("wants_gid") != 0,
                  static_cast<uint32_t>(card.number("mtu"))};
  for (uint64_t entry = 0; entry < card.number("gids"); ++entry) {
    const auto key = [&](const char* name) { return fmt::format("{}{}", name, entry); };
    offer.gids.push_back({static_cast<uint32_t>(card.number(key("index"))), parse_gid(card.text(key("gid"))),
                          static_cast<Gid::Type>(card.number(key("type")) % kTypeNames.size()),
                          card.number(key("control")) != 0});
  }
  return offer;
}

std::string PortOffer::to_string() const {
  Card card;
  card.set("device", device)
      .set("ethernet", ethernet ? 1 : 0)
      .set("wants_gid", wants_gid ? 1 : 0)
      .set("mtu", mtu)
      .set("gids", gids.size());
  for (size_t entry = 0; entry < gids.size(); ++entry) {
    const auto key = [&](const char* name) { return fmt::format("{}{}", name, entry); };
    const Gid& gid = gids[entry];
    card.set(key("index"), gid.index)
        .set(key("gid"), format_gid(gid.address))
        .set(key("type"), static_cast<uint64_t>(gid.type))
        .set(key("control"), gid.carries_control ? 1 : 0);
  }
  return card.to_string();
}

Path choose_path(const PortOffer& ours, const PortOffer& theirs, bool we_initiate) {
  const PortOffer& client = we_initiate ? ours : theirs;
  const PortOffer& server = we_initiate ? theirs : ours;
  if (client.ethernet != server.ethernet) {
    throw Error(fmt::format("the client's {} is on {} and the server's {} is not", client.device,
                            client.ethernet ? "Ethernet" : "InfiniBand", server.device),
                "choose adapters on one fabric");
  }
  const auto merit = [](const Gid& a, const Gid& b) {
    return std::tuple(a.type, (a.carries_control ? 1 : 0) + (b.carries_control ? 1 : 0), completion_source_of(a),
                      common_bytes(a, b));
  };
  std::optional<std::pair<Gid, Gid>> best;
  for (const Gid& a : client.gids) {
    for (const Gid& b : server.gids) {
      if (a.type != b.type || (client.ethernet && completion_source_of(a) != completion_source_of(b))) continue;
      if (!best || merit(a, b) > merit(best->first, best->second)) best = {a, b};
    }
  }
  if (!best) {
    throw Error(fmt::format("the two ends have no GIDs of one kind: the client's {}; the server's {}", table_of(client),
                            table_of(server)),
                "let rackgauge choose the GID indexes, or give both interfaces addresses of one family");
  }
  constexpr ptrdiff_t kSubnetPrefixBytes = 8;
  return {.ours = we_initiate ? best->first : best->second,
          .theirs = we_initiate ? best->second : best->first,
          .global = ours.ethernet || ours.wants_gid || theirs.wants_gid ||
                    common_bytes(best->first, best->second) < kSubnetPrefixBytes,
          .mtu = std::min(ours.mtu, theirs.mtu)};
}

QueueOffer QueueOffer::parse(std::string_view blob) {
  const Card card = Card::parse(blob);
  return {static_cast<uint16_t>(card.number("lid")),
          static_cast<uint16_t>(card.number("reads")),
          static_cast<uint32_t>(card.number("qpn")),
          static_cast<uint32_t>(card.number("psn")),
          static_cast<uint32_t>(card.number("rkey")),
          card.number("address"),
          parse_gid(card.text("gid"))};
}

std::string QueueOffer::to_string() const {
  return Card()
      .set("lid", lid)
      .set("reads", reads)
      .set("qpn", qpn)
      .set("psn", psn)
      .set("rkey", rkey)
      .set("address", address)
      .set("gid", format_gid(gid))
      .to_string();
}

}  // namespace rackgauge::verbs
