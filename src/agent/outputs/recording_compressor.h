#pragma once

#include <memory>
#include <string>

struct ZSTD_CCtx_s;

namespace rackgauge::agent {

// Turns the lines of a recording into zstd frames. A line mostly repeats the one before it, so a frame holds many. Each
// line ends a block, and so can be unpacked without what follows.
class LineCompressor {
 public:
  struct Packed {
    std::string_view bytes;  // They end with kFrameEnd, and are valid until the next call.
    bool starts_frame;       // Else they take the place of the kFrameEnd that the last ones ended with.
  };

  LineCompressor();

  // `line` starts with kRecordingStart.
  Packed add(std::string_view line);
  // The next line will not refer to the earlier ones.
  void end_frame() { lines_ = 0; }

 private:
  void start_frame();
  void add_blocks(std::string_view text);

  std::shared_ptr<ZSTD_CCtx_s> context_;
  std::string bytes_;
  int window_log_;
  size_t lines_ = 0;  // In this frame.
};

}  // namespace rackgauge::agent
