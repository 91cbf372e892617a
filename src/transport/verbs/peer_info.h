// What each end tells the other about its port and its QPs, and the path that both work out from that. This file needs
// no library.
#pragma once

#include <netinet/in.h>

#include <array>

#include "base/json/fields.h"
#include "base/names.h"

namespace rackgauge::verbs {

struct Gid {
  enum class Type { kInfiniBand, kRoceV1, kRoceV2 };

  uint32_t index = 0;
  in6_addr address{};
  Type type = Type::kInfiniBand;
  bool carries_control = false;  // The control connection has this IP address.
  RACKGAUGE_FIELDS(index, address, type, carries_control)

  bool is_ipv4() const { return IN6_IS_ADDR_V4MAPPED(&address); }
  // "192.0.2.1, RoCE v2".
  std::string describe() const;
};

inline constexpr auto kGidTypes = std::to_array<Named<Gid::Type>>(
    {{"infiniband", Gid::Type::kInfiniBand}, {"roce-v1", Gid::Type::kRoceV1}, {"roce-v2", Gid::Type::kRoceV2}});
constexpr const auto& names_of(Gid::Type) { return kGidTypes; }

std::string format_gid(const in6_addr& address);
in6_addr parse_gid(const std::string& text);

// A partition key's top bit marks a full member. A key whose other bits are 0 is an empty entry.
inline constexpr uint16_t kFullMember = 0x8000;

// What each end says about its port.
struct PortInfo {
  static bool is_in(std::string_view blob) { return blob.find(R"("gids":)") != std::string_view::npos; }
  static PortInfo parse(std::string_view blob);
  std::string to_string() const;

  std::string device;
  bool ethernet = false;
  bool wants_gid = false;  // InfiniBand needs none unless the user names one, or the port demands it.
  uint32_t mtu = 0;
  std::vector<Gid> gids;  // Those that may be used.
  bool soft_roce = false;
  uint16_t pkey = 0;  // The key of its partition; 0 if that is not known.
  RACKGAUGE_FIELDS(device, ethernet, wants_gid, mtu, gids, soft_roce, pkey)
};

struct Path {
  Gid ours;
  Gid theirs;
  bool global = false;  // Packets carry GIDs.
  uint32_t mtu = 0;
};

// Both ends get the same answer. Throws, showing both tables, if no two GIDs can talk, and if the partitions differ.
Path choose_path(const PortInfo& ours, const PortInfo& theirs, bool we_initiate);

// What each end says about one queue pair.
struct QpInfo {
  static bool is_in(std::string_view blob) { return blob.find(R"("qpn":)") != std::string_view::npos; }
  static QpInfo parse(std::string_view blob);
  std::string to_string() const;

  uint16_t lid = 0;
  uint16_t reads = 0;  // How many reads and atomics it answers at once (max_dest_rd_atomic).
  uint32_t qpn = 0;
  uint32_t psn = 0;
  uint32_t rkey = 0;
  uint64_t address = 0;
  in6_addr gid{};
  RACKGAUGE_FIELDS(lid, reads, qpn, psn, rkey, address, gid)
};

}  // namespace rackgauge::verbs
