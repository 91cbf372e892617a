// Chooses an even sample of a sequence of unknown length, for a fixed, odd number of places.
//
// The sequence is cut into groups of stride() items, and one of each group is kept. The group that starts at item n
// goes to place n mod the number of places. When the places run out, the stride doubles. Since their number is odd,
// later groups then overwrite exactly those that the new stride no longer needs, so nothing is ever compacted.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rackgauge {

class EvenSample {
 public:
  // The number of places is `capacity`, or one more.
  explicit EvenSample(size_t capacity) : places_(capacity | 1) {}

  size_t places() const { return places_; }
  uint64_t stride() const { return stride_; }
  // The first item of the group that is to be kept next, and that group's place.
  uint64_t group() const { return group_; }
  size_t place() const { return group_ % places_; }

  void next_group() {
    group_ += stride_;
    if (group_ != places_ * stride_) return;
    group_ += stride_;
    stride_ *= 2;
  }

  // Calls visit(place) for the groups of the sample, in order: all if they fit, and else at least half the places.
  template <typename Visit>
  void for_each_place(Visit visit) const {
    for (uint64_t group = 0; group < group_; group += stride_) visit(group % places_);
  }

 private:
  size_t places_;
  uint64_t group_ = 0;
  uint64_t stride_ = 1;
};

}  // namespace rackgauge
