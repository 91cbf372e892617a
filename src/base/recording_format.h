// How the files that the agent records are named and begin. docs/reference/recordings.md describes the format.
#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>

#include "base/text.h"
#include "base/time.h"

namespace rackgauge {

inline constexpr std::string_view kRecordingStart = R"({"schema": "rackgauge.agent/)";
inline constexpr std::string_view kZstdMagic = "\x28\xB5\x2F\xFD";

// Each zstd frame that we write begins with the magic number, two bytes that give its window, and a block that holds
// kRecordingStart as it is. A frame can therefore be found, and known for ours, without unpacking anything.
inline constexpr size_t kFrameHeaderBytes = 6;
inline constexpr size_t kBlockHeaderBytes = 3;
inline constexpr size_t kFrameStartBytes = kFrameHeaderBytes + kBlockHeaderBytes + kRecordingStart.size();
// An empty block that is marked as the last (RFC 8878, 3.1.1.2). It ends a frame that has no checksum.
inline constexpr std::string_view kFrameEnd("\1\0\0", kBlockHeaderBytes);

constexpr bool starts_with_our_frame(std::string_view bytes) {
  return bytes.size() >= kFrameStartBytes && bytes.starts_with(kZstdMagic) && bytes[kZstdMagic.size()] == 0 &&
         bytes.substr(kFrameHeaderBytes + kBlockHeaderBytes).starts_with(kRecordingStart);
}

// The offset of the first one at or after `from`, or npos.
constexpr size_t find_our_frame(std::string_view bytes, size_t from) {
  size_t at = bytes.find(kZstdMagic, from);
  while (at != std::string_view::npos && !starts_with_our_frame(bytes.substr(at))) at = bytes.find(kZstdMagic, at + 1);
  return at;
}

inline bool is_named_as_zstd(const std::filesystem::path& name) {
  const std::string ending = to_lower(name.extension().native());
  return ending == ".zst" || ending == ".zstd";
}

// A line names its host and time within this many bytes.
inline constexpr size_t kLineHeadBytes = 2048;

// The `unix_ns` of the line that `text` starts with, without parsing the rest. None unless it is spaced as we write it.
inline std::optional<Nanos> time_of_line(std::string_view text) {
  constexpr std::string_view kKey = R"(}, "unix_ns": )";
  text = text.substr(0, kLineHeadBytes);
  text = text.substr(0, text.find('\n'));
  const size_t key = text.find(kKey);
  if (!text.starts_with(kRecordingStart) || key == std::string_view::npos) return std::nullopt;
  text.remove_prefix(key + kKey.size());
  const size_t comma = text.find(',');
  const std::optional<Nanos> time = parse_number<Nanos>(text.substr(0, comma));
  return comma != std::string_view::npos && time > 0 && time < kNever ? time : std::nullopt;
}

}  // namespace rackgauge
