// Access to untrusted bytes. Nothing here reads out of bounds: what lies beyond the end is empty, or zero.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

namespace rackgauge::rgp {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::string_view;

inline Bytes view_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline std::span<const std::byte> span_of(Bytes bytes) { return std::as_bytes(std::span(bytes)); }

constexpr bool holds(Bytes bytes, uint64_t at, uint64_t size) {
  return at <= bytes.size() && size <= bytes.size() - at;
}

constexpr Bytes slice(Bytes bytes, uint64_t at, uint64_t size = Bytes::npos) {
  return bytes.substr(std::min<uint64_t>(at, bytes.size()), size);
}

// Apart, so that u64() stays small enough to be inlined in the decoders.
[[gnu::noinline]] inline uint64_t load_near_end(Bytes bytes, uint64_t at) {
  std::array<char, sizeof(uint64_t)> padded{};
  slice(bytes, at).copy(padded.data(), padded.size());
  return std::bit_cast<uint64_t>(padded);
}

inline uint64_t u64(Bytes bytes, uint64_t at) {
  if (!holds(bytes, at, sizeof(uint64_t))) [[unlikely]]
    return load_near_end(bytes, at);
  uint64_t value = 0;
  std::memcpy(&value, bytes.data() + at, sizeof value);
  return value;
}

inline uint8_t u8(Bytes bytes, uint64_t at) { return u64(bytes, at); }
inline uint16_t u16(Bytes bytes, uint64_t at) { return u64(bytes, at); }
inline uint32_t u32(Bytes bytes, uint64_t at) { return u64(bytes, at); }

// A field of text, which ends early at a zero.
constexpr std::string_view text_at(Bytes bytes, uint64_t at, uint64_t size) {
  const Bytes field = slice(bytes, at, size);
  return field.substr(0, field.find('\0'));
}

// Bits `high` down to `low`, inclusive.
constexpr uint64_t bits(uint64_t word, unsigned high, unsigned low) { return word << (63 - high) >> (63 - high + low); }
constexpr bool bit(uint64_t word, unsigned index) { return (word >> index & 1) != 0; }

template <typename Value>
std::string encoded(Value value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace rackgauge::rgp
