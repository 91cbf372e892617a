#include "rgp/sqtt/header.h"

namespace rackgauge::rgp {
namespace {

constexpr uint64_t kHeaderPattern = 0x11;

bool has_gfx9_pattern(uint64_t word) {
  return (bits(word, 12, 0) == 0 || bits(word, 12, 0) == kHeaderPattern) && bits(word, 15, 13) >= 4 &&
         bits(word, 15, 13) <= 6;
}

// A header's pattern is too short to search for, so a join must also have the settings of a known header.
bool resembles_rdna_header(uint64_t word, uint64_t known) {
  constexpr uint64_t kAllButTracedUnit = 0xfff01fff;
  constexpr int kBitsThatVary = 4;
  return ((word ^ known) & kAllButTracedUnit) == 0 && std::popcount((word ^ known) >> 32) <= kBitsThatVary;
}

bool is_join(uint64_t word, uint64_t own_header) {
  constexpr uint64_t kUsualGfx11Header = 0x0000'0000'6890'0191;
  constexpr uint64_t kUsualGfx12Header = 0x0913'1008'6870'0211;
  if (has_gfx9_pattern(word)) {
    constexpr uint64_t kAllSimds = 0xf;
    // Inside a capture the first trace has no header to compare with.
    const bool usual = (bits(word, 12, 0) == kHeaderPattern || own_header == 0) && bits(word, 19, 16) == kAllSimds;
    return word >> 32 == 0 && (usual || bits(word, 19, 0) == bits(own_header, 19, 0));
  }
  return bits(word, 6, 0) == kHeaderPattern &&
         (resembles_rdna_header(word, own_header) || resembles_rdna_header(word, kUsualGfx11Header) ||
          resembles_rdna_header(word, kUsualGfx12Header));
}

}  // namespace

std::optional<StreamHeader> read_stream_header(Bytes stream) {
  if (stream.size() < kStreamHeaderSize) return std::nullopt;
  const uint64_t word = u64(stream, 0);
  if (has_gfx9_pattern(word)) return StreamHeader{Generation::kGfx9};
  if (bits(word, 6, 0) != kHeaderPattern) return std::nullopt;
  switch (bits(word, 12, 7)) {
    case 1:
    case 2:
      return StreamHeader{Generation::kGfx10};
    case 3:
      return StreamHeader{Generation::kGfx11};
    case 4:
      return StreamHeader{Generation::kGfx12};
    case 5:
      return StreamHeader{};
    default:
      return std::nullopt;
  }
}

bool has_software_header(Bytes stream) {
  return stream.size() >= kStreamHeaderSize && has_gfx9_pattern(u64(stream, 0)) && u32(stream, 4) == 0;
}

WaveSlot traced_unit_in_header(Generation generation, uint64_t header) {
  if (generation == Generation::kGfx9) return WaveSlot::at(0, bits(header, 24, 20), 0, 0);
  return WaveSlot::at(bits(header, 19, 19), bits(header, 17, 15), bits(header, 14, 13), 0);
}

void Extent::search(size_t offset) {
  constexpr size_t kPrefetchDistance = 2048;
  size_t at = searched_;
  while (at < std::min(offset, end_)) {
    at += kStreamUnit;
    __builtin_prefetch(slice(bytes_, at + kPrefetchDistance).data());
    const uint64_t word = u64(bytes_, at);
    // Every header has these bits clear, and most tokens do not.
    if ((word & 0x6e) == 0 && holds(bytes_, at, kStreamHeaderSize) && is_join(word, own_header_)) {
      end_ = at;
    }
  }
  advanced_(at - std::exchange(searched_, at));
}

}  // namespace rackgauge::rgp
