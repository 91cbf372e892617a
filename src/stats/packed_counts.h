#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace rackgauge {

struct Bucket {
  uint32_t index;
  uint64_t count;
};

// Bucket counts as HdrHistogram's V2 format packs them: ZigZag, then LEB128 of at most nine bytes, with
// -n standing for n empty buckets. A latency histogram takes a few kilobytes like this.
class PackedCounts {
 public:
  // None unless `bytes` are what bytes() could have given.
  static std::optional<PackedCounts> from_bytes(std::vector<unsigned char> bytes);

  // Indexes must rise from call to call.
  void append(Bucket bucket);

  std::span<const unsigned char> bytes() const { return bytes_; }

  // Walks the buckets that are not empty.
  class Reader {
   public:
    explicit Reader(const PackedCounts& counts) : rest_(counts.bytes_) {}
    std::optional<Bucket> next();

   private:
    int64_t read_number();

    std::span<const unsigned char> rest_;
    uint32_t index_ = 0;
  };

 private:
  void append_number(int64_t number);

  std::vector<unsigned char> bytes_;
  uint32_t next_index_ = 0;
};

}  // namespace rackgauge
