#include "agent/outputs/recording_repair.h"

#include "base/recording_format.h"
#include "result/unpacker.h"

namespace rackgauge::agent {
namespace {

constexpr size_t kNoOpenLine = std::string_view::npos;

// 0 if there is none.
size_t find_last_frame(std::string_view file) {
  size_t at = file.rfind(kZstdMagic);
  while (at != std::string_view::npos && at > 0 && !starts_with_our_frame(file.substr(at)))
    at = file.rfind(kZstdMagic, at - 1);
  return at == std::string_view::npos ? 0 : at;
}

bool unpacks_to_recording(std::string_view file) {
  return file.starts_with(kZstdMagic) && Unpacker(file).next().starts_with(kRecordingStart);
}

// Whether it is what is left of one of our frames that was torn before its first block was whole.
bool is_torn_frame_start(std::string_view bytes) {
  bytes = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
  if (bytes.size() <= kZstdMagic.size()) return kZstdMagic.starts_with(bytes);
  const std::string_view text = bytes.substr(std::min(bytes.size(), kFrameHeaderBytes + kBlockHeaderBytes));
  return bytes.starts_with(kZstdMagic) && bytes[kZstdMagic.size()] == 0 && kRecordingStart.starts_with(text);
}

}  // namespace

Repair plan_repair(std::string_view file) {
  using enum Repair::Need;
  if (file.empty()) return {kNothing};
  if (is_torn_frame_start(file)) return {kCut};
  // A power cut leaves zeros, and so does a rotator that empties the file just before a write.
  if (file.starts_with(std::string(kZstdMagic.size(), '\0'))) return {kSetAside};
  if (!unpacks_to_recording(file)) return {kOtherFile};

  const size_t start = find_last_frame(file);
  const std::string_view tail = file.substr(start);
  Unpacker unpacker(tail);
  size_t line_end = 0;             // Of the block that ended the last whole line.
  size_t open_line = kNoOpenLine;  // The end of the first block since then.
  for (std::string_view piece = unpacker.next(); !piece.empty(); piece = unpacker.next()) {
    if (piece.ends_with('\n')) {
      line_end = unpacker.offset();
      open_line = kNoOpenLine;
    } else {
      open_line = std::min(open_line, unpacker.offset());
    }
  }
  if (unpacker.fault() == Unpacker::Fault::kNone) return {open_line == kNoOpenLine ? kNothing : kSetAside};

  const size_t frame = unpacker.frame_offset();
  if (open_line > frame && is_torn_frame_start(tail.substr(frame))) return {kCut, start + frame};
  const bool is_at_end = tail.find_first_not_of('\0', unpacker.offset()) == std::string_view::npos;
  if (!is_at_end || !starts_with_our_frame(tail.substr(frame))) return {kSetAside};
  return {kCut, start + line_end, line_end > 0};
}

}  // namespace rackgauge::agent
