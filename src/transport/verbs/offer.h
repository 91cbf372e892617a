// What each end says about its port, and the path that both then work out from it. Needs no library.
#pragma once

#include <netinet/in.h>

#include <vector>

#include "transport/card.h"

namespace rackgauge::verbs {

struct Gid {
  enum class Type { kInfiniBand, kRoceV1, kRoceV2 };

  uint32_t index = 0;
  in6_addr address{};
  Type type = Type::kInfiniBand;
  bool carries_control = false;  // The control connection has this IP address.

  bool is_ipv4() const { return IN6_IS_ADDR_V4MAPPED(&address); }
  // "192.0.2.1, RoCE v2".
  std::string describe() const;
};

std::string format_gid(const in6_addr& address);
in6_addr parse_gid(const std::string& text);

struct PortOffer {
  static bool is_in(std::string_view blob) { return blob.find("gids=") != std::string_view::npos; }
  static PortOffer parse(std::string_view blob);
  std::string to_string() const;

  std::string device;
  bool ethernet = false;
  bool wants_gid = false;  // InfiniBand needs none unless the user names one.
  uint32_t mtu = 0;
  std::vector<Gid> gids;  // Those that may be used.
};

struct Path {
  Gid ours;
  Gid theirs;
  bool global = false;  // Packets carry GIDs.
  uint32_t mtu = 0;
};

// Both ends get the same answer. Throws, showing both tables, if no two GIDs can talk.
Path choose_path(const PortOffer& ours, const PortOffer& theirs, bool we_initiate);

// What each end says about one queue pair.
struct QueueOffer {
  static bool is_in(std::string_view blob) { return blob.find("qpn=") != std::string_view::npos; }
  static QueueOffer parse(std::string_view blob);
  std::string to_string() const;

  uint16_t lid = 0;
  uint16_t reads = 0;  // How many it answers at once.
  uint32_t qpn = 0;
  uint32_t psn = 0;
  uint32_t rkey = 0;
  uint64_t address = 0;
  in6_addr gid{};
};

}  // namespace rackgauge::verbs
