// The control messages that go with a sendmsg() or come with a recvmsg(): see cmsg(3).
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <optional>

namespace rackgauge {

// Room for one control message that holds a `Value`.
template <typename Value>
struct ControlSpace {
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(Value))> bytes{};
};

// Makes `value` the message's only control message. `space` must last until it is sent.
template <typename Value>
void set_control_value(msghdr& message, ControlSpace<Value>& space, int level, int type, Value value) {
  message.msg_control = &space;
  message.msg_controllen = sizeof space;
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  *header = {.cmsg_len = CMSG_LEN(sizeof value), .cmsg_level = level, .cmsg_type = type};
  std::memcpy(CMSG_DATA(header), &value, sizeof value);
}

// The start of the first such control message that was received.
template <typename Value>
std::optional<Value> control_value(msghdr& message, int level, int type) {
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr; header = CMSG_NXTHDR(&message, header)) {
    if (header->cmsg_level != level || header->cmsg_type != type || header->cmsg_len < CMSG_LEN(sizeof(Value)))
      continue;
    Value value;
    std::memcpy(&value, CMSG_DATA(header), sizeof value);
    return value;
  }
  return std::nullopt;
}

}  // namespace rackgauge
