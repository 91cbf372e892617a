#include "result/unpacker.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/recording_format.h"

namespace rackgauge {
namespace {

constexpr std::string_view kGzipMagic = "\x1F\x8B";

}  // namespace

bool Unpacker::is_packed(std::string_view bytes) {
  // A power cut may have left zeros in place of a recording's first frame.
  return bytes.starts_with(kGzipMagic) || bytes.starts_with(kZstdMagic) ||
         (bytes.starts_with(std::string(kZstdMagic.size(), '\0')) &&
          find_our_frame(bytes, 0) != std::string_view::npos);
}

Unpacker::Unpacker(std::string_view packed) : packed_(packed), piece_(ZSTD_DStreamOutSize(), '\0') {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  if (packed.starts_with(kGzipMagic)) {
    gzip_.reset(new z_stream{}, [](z_stream* stream) {
      inflateEnd(stream);
      delete stream;
    });
    if (inflateInit2(gzip_.get(), kGzipWindow) != Z_OK) throw std::bad_alloc();
  } else {
    // It refuses a window of more than 128 MiB, as the zstd program does.
    zstd_.reset(ZSTD_createDCtx(), ZSTD_freeDCtx);
    if (!zstd_) throw std::bad_alloc();
  }
}

std::string_view Unpacker::next() {
  while (fault_ == Fault::kNone) {
    if (offset_ == packed_.size() && !may_have_more_) {
      if (frame_offset_ != offset_) fault_ = Fault::kCutShort;
      break;
    }
    step_offset_ = offset_;
    const size_t made = gzip_ ? step_gzip() : step_zstd();
    may_have_more_ = made == piece_.size() && frame_offset_ != offset_;
    if (made > 0) return std::string_view(piece_).substr(0, made);
  }
  return {};
}

size_t Unpacker::step_gzip() {
  const size_t offered = std::min(packed_.size() - offset_, piece_.size());
  gzip_->next_in = reinterpret_cast<const Bytef*>(packed_.data() + offset_);
  gzip_->avail_in = offered;
  gzip_->next_out = reinterpret_cast<Bytef*>(piece_.data());
  gzip_->avail_out = piece_.size();
  const int status = inflate(gzip_.get(), Z_NO_FLUSH);
  offset_ += offered - gzip_->avail_in;
  if (status == Z_STREAM_END) {
    frame_offset_ = offset_;
    inflateReset(gzip_.get());
  } else if (status != Z_OK) {
    fault_ = status == Z_BUF_ERROR ? Fault::kCutShort : Fault::kDamaged;
  }
  return piece_.size() - gzip_->avail_out;
}

// A call that fails gives nothing, not even the healthy blocks before the fault. So zstd gets a block and the next
// one's header in calls of their own, although it asks for both at once.
size_t Unpacker::step_zstd() {
  const size_t step = may_have_more_ ? 0 : wanted_ > kBlockHeaderBytes ? wanted_ - kBlockHeaderBytes : wanted_;
  ZSTD_inBuffer in{packed_.data() + offset_, std::min(step, packed_.size() - offset_), 0};
  ZSTD_outBuffer out{piece_.data(), piece_.size(), 0};
  const size_t wanted = ZSTD_decompressStream(zstd_.get(), &out, &in);
  if (ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation) throw std::bad_alloc();
  if (ZSTD_isError(wanted) != 0) {
    offset_ += in.size;
    fault_ = Fault::kDamaged;
    return 0;
  }
  offset_ += in.pos;
  if (wanted == 0) frame_offset_ = offset_;
  wanted_ = std::max<size_t>(wanted, 1);
  return out.pos;
}

bool Unpacker::skip_damage() {
  // A frame that follows a torn block has been taken for the rest of that block, or of its header.
  const size_t from = std::max(frame_offset_ + 1, step_offset_ - std::min(step_offset_, kFrameStartBytes));
  const size_t frame = gzip_ ? std::string_view::npos : find_our_frame(packed_, from);
  if (frame == std::string_view::npos) return false;
  ZSTD_DCtx_reset(zstd_.get(), ZSTD_reset_session_only);
  offset_ = frame_offset_ = frame;
  wanted_ = 1;
  fault_ = Fault::kNone;
  return true;
}

}  // namespace rackgauge
