// "event=0x1a0,umask=1", and the bits of perf_event_attr that such terms stand for.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rackgauge::cpu {

// config, config1 and config2.
using Config = std::array<uint64_t, 3>;

struct Term {
  std::string name;  // In lower case.
  std::optional<std::string> value;
};

std::vector<Term> parse_terms(std::string_view text);

// What a file of a PMU's format/ folder says, such as "config:0-7,32-35".
class BitField {
 public:
  // Throws if it is malformed. "config:" may be left out.
  explicit BitField(std::string_view format);

  uint64_t largest() const;
  // Fills the field's bits from the lowest up, in place of what they held.
  void put(uint64_t value, Config& config) const;
  uint64_t get(const Config& config) const;

 private:
  size_t word_ = 0;
  uint64_t mask_ = 0;
};

}  // namespace rackgauge::cpu
