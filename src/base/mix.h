#pragma once

#include <cstdint>

namespace rackgauge {

// The value at `index` of the SplitMix64 sequence: cheap, well spread, and the same on every machine.
constexpr uint64_t mix(uint64_t index) {
  uint64_t value = (index + 1) * 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

}  // namespace rackgauge
