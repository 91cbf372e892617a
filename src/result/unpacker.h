// Reads gzip and zstd a piece at a time, so that a file of any size takes little memory.
#pragma once

#include <memory>
#include <string>

struct ZSTD_DCtx_s;
struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's name.

namespace rackgauge {

class Unpacker {
 public:
  enum class Fault { kNone, kCutShort, kDamaged };

  static bool is_packed(std::string_view bytes);

  // `packed` must outlive this. Anything but gzip is taken for zstd.
  explicit Unpacker(std::string_view packed);

  // Valid until the next call. Empty at the end, and at a fault. A piece of zstd never spans two blocks.
  std::string_view next();
  Fault fault() const { return fault_; }
  // After a fault, moves on to the next frame that the agent wrote. Returns false if there is none.
  bool skip_damage();

  // How much of `packed` has been read, with the part that a fault was found in.
  size_t offset() const { return offset_; }
  // Where the frame that is being read starts. Between two frames, that is offset().
  size_t frame_offset() const { return frame_offset_; }
  std::string_view format() const { return gzip_ ? "gzip" : "zstd"; }

 private:
  // Each returns how much it has put in `piece_`.
  size_t step_gzip();
  size_t step_zstd();

  std::string_view packed_;
  std::shared_ptr<z_stream_s> gzip_;
  std::shared_ptr<ZSTD_DCtx_s> zstd_;
  std::string piece_;
  size_t offset_ = 0;
  size_t frame_offset_ = 0;
  size_t step_offset_ = 0;  // Where the last step began.
  size_t wanted_ = 1;       // By zstd, for its next step.
  bool may_have_more_ = false;
  Fault fault_ = Fault::kNone;
};

}  // namespace rackgauge
