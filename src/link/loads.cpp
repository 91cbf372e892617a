#include "link/loads.h"

#include <bit>

namespace rackgauge::link {
namespace {

constexpr uint64_t kFirstMessage = 16 * kKiB;
constexpr uint64_t kSmallestMessage = kKiB;
// Larger messages save no more work, and no longer fit in the CPU's caches.
constexpr uint64_t kLargestMessage = 256 * kKiB;
constexpr Nanos kMessageTime = kMillisecond;
// With fewer packets behind a lost one, TCP finds the loss only by its timer.
constexpr double kLeastDepth = 4;
constexpr double kMostDepth = 256;
// A window of one round trip would just fill the link, and could never show that it is faster than was thought.
constexpr double kRoundTripsInFlight = 4;

// What keeps a link busy while a worker wakes, with room for a rate that the overfilling has held down.
constexpr Nanos kWakingTime = 250 * kMicrosecond;
constexpr double kUsualShallowQueue = 24 * kKiB;
constexpr double kMessagesInShallowQueue = 7;

constexpr double kGentleShare = 0.6;
// Enough to show a loss of 0.01% in a second, and few enough for a worker that sleeps in between.
constexpr double kMostGentleOpsPerS = 40'000;
constexpr double kMostGentleBurst = 8 * kKiB;
constexpr double kMostGentleDepth = 8;
constexpr uint64_t kSmallPacketPayload = 32;
// About what Ethernet, IPv6 and TCP add, which matters only to small packets.
constexpr double kUsualHeaders = 86;

// The largest size that suits the link and is not above `bytes`, or else the smallest size that suits it.
uint64_t message_size(const LinkTraits& link, double bytes) {
  const auto wanted = static_cast<uint64_t>(std::clamp<double>(bytes, kSmallestMessage, kLargestMessage));
  if (link.is_stream && link.packet_payload)
    return std::max<uint64_t>(wanted / *link.packet_payload, 1) * *link.packet_payload;
  return std::bit_floor(std::min(wanted, link.largest_message));
}

}  // namespace

Load first_load(const LinkTraits& link) {
  return {message_size(link, kFirstMessage), static_cast<uint32_t>(kLeastDepth)};
}

Load filling_load(const LinkTraits& link, double bytes_per_s, unsigned threads, Nanos queue_time) {
  const double each = bytes_per_s / threads;
  const double in_flight = each * (to_seconds(queue_time) + kRoundTripsInFlight * to_seconds(link.round_trip));
  const double by_time = each * to_seconds(kMessageTime);
  const uint64_t size = message_size(link, std::max(by_time, in_flight / kMostDepth));
  return {size, static_cast<uint32_t>(std::clamp(in_flight / static_cast<double>(size), kLeastDepth, kMostDepth)),
          threads};
}

std::optional<Load> shallower_load(const LinkTraits& link, double bytes_per_s, const Load& overfilling) {
  const double enough = std::max(bytes_per_s * to_seconds(kWakingTime + link.round_trip), kUsualShallowQueue);
  const double in_flight = std::min(enough, static_cast<double>(overfilling.bytes_in_flight()) / 2);
  // A message leaves as one burst, so it too must be small beside the queue.
  const uint64_t size = message_size(link, in_flight / kMessagesInShallowQueue);
  const Load load{size,
                  static_cast<uint32_t>(std::clamp(in_flight / static_cast<double>(size), kLeastDepth, kMostDepth))};
  return load.bytes_in_flight() < overfilling.bytes_in_flight() ? std::optional(load) : std::nullopt;
}

Load gentle_load(const LinkTraits& link, double capacity_bytes_per_s, PacketSize packets) {
  const uint64_t full = std::min(link.packet_payload.value_or(kSmallestMessage), link.largest_message);
  const uint64_t size = packets == PacketSize::kFull ? full : kSmallPacketPayload;
  const auto bytes = static_cast<double>(size);
  const double rate =
      std::clamp(kGentleShare * capacity_bytes_per_s / (bytes + kUsualHeaders), 1.0, kMostGentleOpsPerS);
  const double burst = std::clamp(kMostGentleBurst / bytes, kLeastDepth, kMostGentleDepth);
  const double depth = std::min(std::max(burst, rate * to_seconds(link.round_trip)), kMostDepth);
  return {size, static_cast<uint32_t>(depth), 1, rate};
}

}  // namespace rackgauge::link
