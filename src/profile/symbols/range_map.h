#pragma once

#include <cstdint>
#include <map>

namespace rackgauge::profile {

// Values for ranges of addresses. A new range replaces what it overlaps, as a new mapping or new generated code does.
template <typename Value>
class RangeMap {
 public:
  void insert(uint64_t start, uint64_t length, Value value) {
    const uint64_t end = start + length;
    if (end <= start) return;
    auto next = by_end_.upper_bound(start);
    while (next != by_end_.end() && next->second.start < end) {
      if (next->second.start < start) by_end_.emplace(start, next->second);
      if (next->first > end) {
        next->second.start = end;
        break;
      }
      next = by_end_.erase(next);
    }
    by_end_.emplace(end, Range{start, std::move(value)});
  }

  const Value* find(uint64_t address) const {
    const auto found = by_end_.upper_bound(address);
    return found != by_end_.end() && found->second.start <= address ? &found->second.value : nullptr;
  }

 private:
  struct Range {
    uint64_t start;
    Value value;
  };

  std::map<uint64_t, Range> by_end_;
};

}  // namespace rackgauge::profile
