#include "stats/packed_counts.h"

#include "stats/buckets.h"

namespace rackgauge {
namespace {

constexpr unsigned kMoreBit = 0x80;
constexpr int kBitsPerByte = 7;
// The ninth byte starts here and has no continuation bit, so it holds the last eight bits.
constexpr int kNinthByteShift = 56;

}  // namespace

std::optional<PackedCounts> PackedCounts::from_bytes(std::vector<unsigned char> bytes) {
  PackedCounts given;
  given.bytes_ = std::move(bytes);
  // A number that is cut short ends here, and then differs from its copy.
  given.bytes_.push_back(0);
  PackedCounts copy;
  Reader reader(given);
  while (const std::optional<Bucket> bucket = reader.next()) {
    if (bucket->index < copy.next_index_ || bucket->index >= buckets::kCount) return std::nullopt;
    copy.append(*bucket);
  }
  given.bytes_.pop_back();
  return copy.bytes_ == given.bytes_ ? std::optional(copy) : std::nullopt;
}

void PackedCounts::append(Bucket bucket) {
  const int64_t empty = bucket.index - next_index_;
  if (empty > 0) append_number(empty == 1 ? 0 : -empty);
  append_number(static_cast<int64_t>(bucket.count));
  next_index_ = bucket.index + 1;
}

void PackedCounts::append_number(int64_t number) {
  uint64_t zigzag = (static_cast<uint64_t>(number) << 1) ^ static_cast<uint64_t>(number >> 63);
  for (int shift = 0; shift < kNinthByteShift && zigzag >= kMoreBit; shift += kBitsPerByte) {
    bytes_.push_back(static_cast<unsigned char>(zigzag | kMoreBit));
    zigzag >>= kBitsPerByte;
  }
  bytes_.push_back(static_cast<unsigned char>(zigzag));
}

std::optional<Bucket> PackedCounts::Reader::next() {
  while (!rest_.empty()) {
    const int64_t number = read_number();
    if (number > 0) return Bucket{.index = index_++, .count = static_cast<uint64_t>(number)};
    index_ += number == 0 ? 1 : -static_cast<uint32_t>(number);
  }
  return std::nullopt;
}

int64_t PackedCounts::Reader::read_number() {
  uint64_t zigzag = 0;
  for (int shift = 0;; shift += kBitsPerByte) {
    const uint64_t byte = rest_.front();
    rest_ = rest_.subspan(1);
    if (shift == kNinthByteShift || byte < kMoreBit) {
      zigzag |= byte << shift;
      return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1));
    }
    zigzag |= (byte - kMoreBit) << shift;
  }
}

}  // namespace rackgauge
