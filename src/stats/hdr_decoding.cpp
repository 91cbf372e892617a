#include "stats/hdr_decoding.h"

#include <zlib.h>

#include <span>

#include "base/crypto.h"
#include "base/error.h"
#include "stats/buckets.h"

namespace rackgauge {
namespace {

using Bytes = std::vector<unsigned char>;

// The base64 of the compressed V2 encoding's cookie.
constexpr std::string_view kStart = "HISTF";
constexpr size_t kOuterHeader = 8;
constexpr size_t kInnerHeader = 40;
constexpr size_t kDigitsAt = 12;
constexpr size_t kLowestAt = 16;
constexpr size_t kMostBytesOfACount = 9;

uint64_t big_endian(const Bytes& bytes, size_t at, size_t length) {
  uint64_t value = 0;
  for (const unsigned char byte : std::span(bytes).subspan(at, length)) value = value << 8 | byte;
  return value;
}

}  // namespace

std::optional<Distribution> decode_hdr(std::string_view text) {
  if (!text.starts_with(kStart)) return std::nullopt;
  Bytes packed;
  try {
    packed = from_base64(text);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (packed.size() <= kOuterHeader) return std::nullopt;
  Bytes plain(kInnerHeader + kMostBytesOfACount * buckets::kCount);
  uLongf length = plain.size();
  if (uncompress(plain.data(), &length, &packed[kOuterHeader], packed.size() - kOuterHeader) != Z_OK ||
      length < kInnerHeader || big_endian(plain, kDigitsAt, 4) != buckets::kSignificantDigits ||
      big_endian(plain, kLowestAt, 8) != buckets::kLowestValue)
    return std::nullopt;

  std::optional<PackedCounts> counts = PackedCounts::from_bytes({plain.data() + kInnerHeader, plain.data() + length});
  if (!counts) return std::nullopt;
  Moments moments;
  PackedCounts::Reader reader(*counts);
  while (const std::optional<Bucket> bucket = reader.next())
    moments.add(buckets::highest_value_in(bucket->index), bucket->count);
  if (moments.count == 0) return std::nullopt;
  return Distribution(moments, std::move(*counts));
}

}  // namespace rackgauge
