#include "stats/hdr_encoding.h"

#include <zlib.h>

#include "base/crypto.h"
#include "base/error.h"
#include "stats/buckets.h"

namespace rackgauge {
namespace {

using Bytes = std::vector<unsigned char>;

constexpr uint32_t kPlainCookie = 0x1c849313;
constexpr uint32_t kCompressedCookie = 0x1c849314;
// The base64 of the compressed V2 encoding's cookie.
constexpr std::string_view kStart = "HISTF";
constexpr size_t kOuterHeader = 8;
constexpr size_t kInnerHeader = 40;
constexpr size_t kDigitsAt = 12;
constexpr size_t kLowestAt = 16;
constexpr size_t kMostBytesOfACount = 9;

template <typename Integer>
void append_big_endian(Bytes& bytes, Integer value) {
  for (int shift = 8 * (sizeof value - 1); shift >= 0; shift -= 8) {
    bytes.push_back(static_cast<unsigned char>(value >> shift));
  }
}

Bytes encode_plain(std::span<const unsigned char> counts) {
  Bytes bytes;
  append_big_endian<uint32_t>(bytes, kPlainCookie);
  append_big_endian<uint32_t>(bytes, counts.size());
  append_big_endian<uint32_t>(bytes, 0);  // Normalising index offset.
  append_big_endian<uint32_t>(bytes, buckets::kSignificantDigits);
  append_big_endian<uint64_t>(bytes, buckets::kLowestValue);
  append_big_endian<uint64_t>(bytes, buckets::kHighestValue);
  append_big_endian<uint64_t>(bytes, std::bit_cast<uint64_t>(1.0));  // Integer-to-double conversion ratio.
  bytes.insert(bytes.end(), counts.begin(), counts.end());
  return bytes;
}

uint64_t big_endian(const Bytes& bytes, size_t at, size_t length) {
  uint64_t value = 0;
  for (const unsigned char byte : std::span(bytes).subspan(at, length)) value = value << 8 | byte;
  return value;
}

}  // namespace

std::string encode_hdr(const Distribution& distribution) {
  const Bytes plain = encode_plain(distribution.packed_counts().bytes());
  uLongf length = compressBound(plain.size());
  Bytes compressed(length);
  if (compress(compressed.data(), &length, plain.data(), plain.size()) != Z_OK)
    throw Error("zlib cannot compress a histogram");
  Bytes bytes;
  append_big_endian<uint32_t>(bytes, kCompressedCookie);
  append_big_endian<uint32_t>(bytes, length);
  bytes.insert(bytes.end(), compressed.data(), compressed.data() + length);
  return to_base64(bytes);
}

std::optional<Distribution> decode_hdr(std::string_view text) try {
  if (!text.starts_with(kStart)) return std::nullopt;
  const Bytes packed = from_base64(text);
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
} catch (const Error&) {
  return std::nullopt;  // It is not base64.
}

}  // namespace rackgauge
