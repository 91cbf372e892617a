#include "stats/hdr_encoding.h"

#include <zlib.h>

#include <bit>
#include <vector>

#include "base/crypto.h"
#include "base/error.h"
#include "stats/buckets.h"

namespace rackgauge {
namespace {

using Bytes = std::vector<unsigned char>;

constexpr uint32_t kPlainCookie = 0x1c849313;
constexpr uint32_t kCompressedCookie = 0x1c849314;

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

Bytes deflate(const Bytes& plain) {
  uLongf length = compressBound(plain.size());
  Bytes compressed(length);
  if (compress(compressed.data(), &length, plain.data(), plain.size()) != Z_OK) {
    throw Error("zlib cannot compress a histogram");
  }
  compressed.resize(length);
  return compressed;
}

}  // namespace

std::string encode_hdr(const Distribution& distribution) {
  const Bytes compressed = deflate(encode_plain(distribution.packed_counts().bytes()));
  Bytes bytes;
  append_big_endian<uint32_t>(bytes, kCompressedCookie);
  append_big_endian<uint32_t>(bytes, compressed.size());
  bytes.insert(bytes.end(), compressed.begin(), compressed.end());
  return to_base64(bytes);
}

}  // namespace rackgauge
