#include "agent/outputs/recording_compressor.h"

#include <zstd.h>

#include <bit>

#include "base/error.h"
#include "base/recording_format.h"

namespace rackgauge::agent {
namespace {

// A frame's first line takes four times the room of the others, and damage costs the rest of its frame.
constexpr size_t kLinesInFrame = 300;
// The window is most of the compressor's memory. It must reach back to the last line that had the same sources.
constexpr size_t kLinesInWindow = 4;
constexpr int kLeastWindowLog = 17;
constexpr int kMostWindowLog = 25;
// Levels 2 and 3 pack these lines no better, and 5 takes three times as long to save a fifth.
constexpr int kZstdLevel = 1;

size_t checked_zstd(size_t result) {
  if (ZSTD_isError(result) != 0) throw Error(std::string("cannot compress: ") + ZSTD_getErrorName(result));
  return result;
}

}  // namespace

LineCompressor::LineCompressor() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx), window_log_(kLeastWindowLog) {
  if (!context_) throw std::bad_alloc();
}

LineCompressor::Packed LineCompressor::add(std::string_view line) {
  const int needed = std::min(static_cast<int>(std::bit_width(kLinesInWindow * line.size())), kMostWindowLog);
  const bool starts_frame = lines_ % kLinesInFrame == 0 || needed > window_log_;
  // If this throws, the frame is over.
  const size_t earlier = std::exchange(lines_, 0);
  bytes_.clear();
  if (starts_frame) {
    window_log_ = std::max(window_log_, needed);
    start_frame();
    add_blocks(line.substr(0, kRecordingStart.size()));
    line = line.substr(std::min(line.size(), kRecordingStart.size()));
  }
  add_blocks(line);
  lines_ = starts_frame ? 1 : earlier + 1;
  return {bytes_.append(kFrameEnd), starts_frame};
}

void LineCompressor::start_frame() {
  checked_zstd(ZSTD_CCtx_reset(context_.get(), ZSTD_reset_session_only));
  for (const auto& [parameter, value] : {std::pair{ZSTD_c_compressionLevel, kZstdLevel},
                                         {ZSTD_c_windowLog, window_log_},
                                         {ZSTD_c_hashLog, window_log_ - 4},
                                         {ZSTD_c_checksumFlag, 0}}) {
    checked_zstd(ZSTD_CCtx_setParameter(context_.get(), parameter, value));
  }
}

void LineCompressor::add_blocks(std::string_view text) {
  ZSTD_inBuffer in{text.data(), text.size(), 0};
  std::array<char, 4096> piece{};
  for (size_t left = 1; left > 0 || in.pos < in.size;) {
    ZSTD_outBuffer out{piece.data(), piece.size(), 0};
    left = checked_zstd(ZSTD_compressStream2(context_.get(), &out, &in, ZSTD_e_flush));
    bytes_.append(piece.data(), out.pos);
  }
}

}  // namespace rackgauge::agent
