// Requests to the kernel over rtnetlink, and their replies.
#pragma once

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"

namespace rackgauge::inventory {

// The kernel sends a dump in pieces of at most 32 KiB.
inline constexpr size_t kLongestDatagram = 32'768;

template <typename Value>
std::optional<Value> read_struct(std::string_view bytes) {
  if (bytes.size() < sizeof(Value)) return std::nullopt;
  Value value;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

inline std::string_view bytes_after(std::string_view bytes, size_t length) {
  return bytes.substr(std::min<size_t>(NLMSG_ALIGN(length), bytes.size()));
}

// The payloads of that type, in a sequence of messages or of attributes.
template <typename Header, auto kLength, auto kType>
std::vector<std::string_view> payloads(std::string_view bytes, uint16_t type) {
  std::vector<std::string_view> found;
  while (const std::optional<Header> header = read_struct<Header>(bytes)) {
    const size_t length = (*header).*kLength;
    if (length < sizeof(Header) || length > bytes.size()) break;
    if ((*header).*kType == type) found.push_back(bytes.substr(sizeof(Header), length - sizeof(Header)));
    bytes = bytes_after(bytes, length);
  }
  return found;
}

inline constexpr auto kMessagesOf = payloads<nlmsghdr, &nlmsghdr::nlmsg_len, &nlmsghdr::nlmsg_type>;
inline constexpr auto kAttributesOf = payloads<rtattr, &rtattr::rta_len, &rtattr::rta_type>;

template <typename Body, typename Value>
std::optional<Value> attribute_of(std::string_view message, uint16_t type) {
  const std::vector<std::string_view> found = kAttributesOf(bytes_after(message, sizeof(Body)), type);
  return found.empty() ? std::nullopt : read_struct<Value>(found.front());
}

template <typename Body>
std::string netlink_request(uint16_t type, uint16_t flags, const Body& body, size_t length = sizeof(Body)) {
  const nlmsghdr header{static_cast<uint32_t>(NLMSG_HDRLEN + length), type,
                        static_cast<uint16_t>(NLM_F_REQUEST | flags)};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header)
      .append(reinterpret_cast<const char*>(&body), length);
}

// The kernel answers inside send(), and makes each further piece of a dump inside recv(), so nothing is waited for.
inline std::string ask(const Fd& netlink, std::string_view request) {
  std::string reply;
  if (send(netlink.get(), request.data(), request.size(), 0) < 0) return reply;
  std::array<char, kLongestDatagram> piece;
  // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): see above.
  for (ssize_t length = 0; (length = recv(netlink.get(), piece.data(), piece.size(), 0)) > 0;)
    reply.append(piece.data(), length);
  return reply;
}

}  // namespace rackgauge::inventory
