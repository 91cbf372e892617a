// The code objects that ROCm announces in a trace, in place of RGP's markers.
#pragma once

#include <map>

#include "rgp/bytes.h"
#include "rgp/limits.h"
#include "rgp/sqtt/segment.h"

namespace rackgauge::rgp {

class RocmLoads {
 public:
  // Each write to the first user-data register is a packet's header, or the value that a header announced.
  void write(uint32_t value) {
    if (field_ == kNoField) {
      if (bits(value, 7, 0) == kCodeObjectPacket && bits(value, 31, 8) < kNoField) field_ = bits(value, 11, 8);
      return;
    }
    fields_[field_] = value;
    if (std::exchange(field_, kNoField) != kTail) return;
    const auto whole = [&](Field low, Field high) { return uint64_t{fields_[high]} << 32 | fields_[low]; };
    const uint64_t id = value >> 2 != 0 ? value >> 2 : whole(kIdLow, kIdHigh);
    // An unloaded code object runs nothing, so it need only make way for the next at its address.
    if (bit(value, 0) || loads_.size() >= limits::kMaxRecords) return;
    const uint64_t address = whole(kAddressLow, kAddressHigh);
    const uint64_t end = address + std::min(whole(kSizeLow, kSizeHigh), ~address);
    loads_.erase(loads_.lower_bound(address), loads_.lower_bound(end));
    loads_[address] = {id, end};
  }

  // Its id is 0 if no code object holds the address.
  CodeLoad find(uint64_t address) const {
    const auto after = loads_.upper_bound(address);
    if (after == loads_.begin() || address >= std::prev(after)->second.end) return {};
    return {std::prev(after)->second.id, std::prev(after)->first};
  }

 private:
  enum Field : uint32_t { kTail, kSizeLow, kAddressLow, kAddressHigh, kSizeHigh, kIdLow, kIdHigh, kNoField };

  struct Load {
    uint64_t id;
    uint64_t end;
  };

  static constexpr uint32_t kCodeObjectPacket = 4;

  uint32_t field_ = kNoField;
  std::array<uint32_t, kNoField> fields_{};
  std::map<uint64_t, Load> loads_;  // By address.
};

}  // namespace rackgauge::rgp
