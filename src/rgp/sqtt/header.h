// How a stream begins, and where one that was joined to it does.
#pragma once

#include <functional>

#include "base/names.h"
#include "rgp/bytes.h"
#include "rgp/sqtt/segment.h"

namespace rackgauge::rgp {

enum class Generation : uint8_t { kGfx9, kGfx10, kGfx11, kGfx12 };

inline constexpr auto kGenerations = std::to_array<Named<Generation>>({{"gfx9", Generation::kGfx9},
                                                                       {"gfx10", Generation::kGfx10},
                                                                       {"gfx11", Generation::kGfx11},
                                                                       {"gfx12", Generation::kGfx12}});

inline constexpr size_t kStreamHeaderSize = 8;
inline constexpr size_t kStreamUnit = 32;  // The hardware writes multiples of this.

struct StreamHeader {
  std::optional<Generation> generation;  // None if its layout is not known.
};

std::optional<StreamHeader> read_stream_header(Bytes stream);

// For a gfx9 stream, whose tokens could also be taken for a header by read_stream_header().
bool has_software_header(Bytes stream);

// The unit whose instructions are traced, by an RDNA header token or gfx9's software header.
WaveSlot traced_unit_in_header(Generation generation, uint64_t header);

// The bytes of one trace, in a stream that may have more joined to it. A trace can end inside a token, so the next
// one's header has to be found before decoding gets there.
class Extent {
 public:
  // `advanced` hears of each stretch of bytes that is reached.
  Extent(Bytes bytes, uint64_t own_header, const std::function<void(size_t)>& advanced)
      : bytes_(bytes), end_(bytes.size()), own_header_(own_header), advanced_(advanced) {}

  Bytes bytes() const { return bytes_; }

  // The end of the trace if that is at or before `offset`, and else something later than `offset`.
  size_t end_as_far_as(size_t offset) {
    if (searched_ < std::min(offset, end_)) search(offset);
    return end_;
  }

 private:
  void search(size_t offset);

  Bytes bytes_;
  size_t end_;
  size_t searched_ = 0;
  uint64_t own_header_;
  const std::function<void(size_t)>& advanced_;
};

}  // namespace rackgauge::rgp
