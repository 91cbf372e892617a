#include "result/path_mtu.h"

#include <fmt/format.h>

namespace rackgauge {

std::string_view direction_words(RunEnd from) {
  return from == RunEnd::kClient ? "from the client to the server" : "from the server to the client";
}

uint64_t mtu_for(uint64_t passed_bytes) {
  constexpr uint64_t kVlanTag = 4;
  const uint64_t untagged = passed_bytes - std::min(passed_bytes, kVlanTag);
  // People choose round MTUs, such as 1500 or 9216.
  return untagged > 0 && (untagged % 10 == 0 || untagged % 128 == 0) ? untagged : passed_bytes;
}

std::optional<Finding> black_hole_finding(std::span<const PacketSizes> probes, bool are_ip_packets,
                                          std::vector<std::string> hosts) {
  std::vector<PacketSizes> holes;
  std::ranges::copy_if(probes, std::back_inserter(holes), &PacketSizes::is_black_hole);
  if (holes.empty()) return std::nullopt;
  const PacketSizes worst = std::ranges::min(holes, {}, &PacketSizes::passed_bytes);
  const uint64_t mtu = mtu_for(worst.passed_bytes);
  const std::string_view where = holes.size() > 1 ? "in both directions"
                                 : worst.from     ? direction_words(*worst.from)
                                                  : "in at least one direction";
  return Finding{
      "mtu", Severity::kError,
      fmt::format("the path has an MTU black hole {}: packets {} {} bytes pass, and those of {} are silently dropped",
                  where, are_ip_packets ? "of up to" : "that carry", mtu, *worst.dropped_bytes),
      fmt::format("raise the MTU of every switch port and router on the path to match the hosts' MTU, or {}",
                  are_ip_packets ? fmt::format("lower both hosts' MTU to {}", mtu) : "lower the MTU of both adapters"),
      std::move(hosts)};
}

}  // namespace rackgauge
