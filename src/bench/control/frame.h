#pragma once

#include <optional>
#include <string>

#include "base/fd.h"
#include "bench/control/messages.h"

namespace rackgauge::control {

inline constexpr std::string_view kMagic = "RKGG";
// What a client says first if the server may be perftest's: a version that needs no negotiation, padded to 16 bytes.
// Our server passes over it.
inline constexpr std::string_view kPerftestGreeting{"6.06\0rackgauge\0\0", 16};

std::string to_frame(const Message& message);

// Puts messages together from a non-blocking socket, in pieces that may end anywhere. It never reads
// past a frame, so the socket can go on as a data connection.
class FrameReader {
 public:
  explicit FrameReader(size_t longest) : longest_(longest) {}

  // None if the rest has not arrived yet. Throws on another protocol, an oversized frame, or the end of the stream.
  std::optional<Message> read(const Fd& socket);
  bool saw_other_protocol() const { return saw_other_protocol_; }

 private:
  bool fill_to(const Fd& socket, size_t length);

  size_t longest_;
  std::string pending_;
  bool saw_other_protocol_ = false;
};

}  // namespace rackgauge::control
