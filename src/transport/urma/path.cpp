#include "transport/urma/path.h"

#include <arpa/inet.h>

#include <bit>
#include <random>

#include "transport/blob.h"

namespace rackgauge::urma {
namespace {

struct PathInfo {
  uint64_t handle = 0;
  uint32_t psn = 0;
  RACKGAUGE_FIELDS(handle, psn)
};

NetAddress parse_address(const std::string& text) {
  NetAddress address{};
  address.family = text.find(':') == std::string::npos ? AF_INET : AF_INET6;
  inet_pton(address.family, text.c_str(), address.ip.data());
  return address;
}

// In a path an IPv4 address takes the last four bytes, after zeros.
std::array<uint8_t, 16> as_path_address(NetAddress address) {
  if (address.family == AF_INET) std::rotate(address.ip.begin(), address.ip.begin() + 4, address.ip.end());
  return address.ip;
}

void route_over_ethernet(const Library& urma, Context* context, const TransportOptions& options, uint64_t handle) {
  if (urma.get_smac == nullptr || urma.get_dmac == nullptr) {
    throw Error(spell_flags("this liburma cannot look up Ethernet addresses, which --uboe needs"),
                "use UMDK 26.06 or later");
  }
  const NetAddress source = parse_address(options.text("source-ip"));
  const NetAddress destination = parse_address(options.text("dest-ip"));
  Mac source_mac{};
  check(urma.get_smac(context, source_mac.data()), "cannot find our Ethernet address");
  Mac destination_mac = source_mac;
  if (source.ip != destination.ip) {
    check(urma.get_dmac(context, &destination, destination_mac.data()),
          "cannot find the Ethernet address of " + options.text("dest-ip"));
  }
  const PathAttributes values{
      .source_ip = as_path_address(source),
      .destination_ip = as_path_address(destination),
      .source_mac = source_mac,
      .destination_mac = destination_mac,
      .bits = static_cast<uint32_t>(options.number("vlan").value_or(0) |
                                    (options.has("vlan") ? PathAttributes::kHasVlan : 0) |
                                    options.number("dscp").value_or(0) << PathAttributes::kDscpShift |
                                    options.number("service-level").value_or(0) << PathAttributes::kServiceLevelShift)};
  const uint32_t members =
      PathAttributes::kEthernetMembers | (options.has("service-level") ? PathAttributes::kServiceLevelMember : 0);
  check(urma.set_tp_attr(context, handle, std::popcount(members), members, &values),
        "cannot route the path over Ethernet");
}

}  // namespace

ActivePath agree_on_path(const Library& urma, Context* context, const TransportOptions& options, const Eid& local,
                         const Eid& remote, Peer& peer) {
  const PathType type = chosen_path_type(options);
  PathQuery query{.flags = std::array{PathQuery::kRtp, PathQuery::kCtp, PathQuery::kUtp}[static_cast<size_t>(type)] |
                           (options.has("uboe") ? PathQuery::kOverEthernet : 0),
                  .mode = chosen_mode(options),
                  .local = local,
                  .remote = remote};
  ActivePath path{.send_sequence = std::random_device()() & 0xffffff};
  uint32_t count = 1;
  check(urma.get_tp_list(context, &query, &count, &path.handle), "cannot get a transport path");
  if (count != 1) throw Error("there is no transport path to " + format_eid(remote), kLogHint, ErrorCode::kUnreachable);
  if (options.has("uboe")) route_over_ethernet(urma, context, options, path.handle);

  const auto theirs = from_blob<PathInfo>(peer.exchange(to_json(PathInfo{path.handle, path.send_sequence})));
  // Only RTP's paths have a state that the two ends share.
  if (type == PathType::kRtp) {
    path.peer_handle = theirs.handle;
    path.receive_sequence = theirs.psn;
  }
  return path;
}

}  // namespace rackgauge::urma
