// Counts over streams. Their size does not grow with a stream's length.
#pragma once

#include <map>

#include "rgp/sqtt/header.h"

namespace rackgauge::rgp {

struct StreamTally {
  uint64_t traces = 0;
  uint64_t last_cycle = 0;  // Of joined traces, the sum.
  uint64_t waves = 0;
  uint64_t unfinished_waves = 0;
  uint64_t wave_cycles = 0;  // The sum of all waves' lives.
  uint64_t busy_cycles = 0;  // With at least one wave resident.
  uint64_t peak_waves = 0;
  uint64_t losses = 0;
  uint64_t unknown_tokens = 0;
  uint64_t first_unknown_at = 0;
  uint64_t broken_markers = 0;
  uint64_t dropped_events = 0;
  bool fills_instructions = false;  // It reached Retention::instructions.
  bool ragged = false;              // A trace's length is not one that the hardware writes.
};

struct Stall {
  uint64_t count = 0;
  uint64_t cycles = 0;

  void add(uint64_t begin, uint64_t end) {
    ++count;
    cycles += end > begin ? end - begin : 0;
  }
};

enum StallKind { kIssueStall, kTraceStall, kPowerStall, kStallKinds };

using LowBytes = std::array<uint64_t, 256>;  // Tokens by their low byte, which gives their kind.
using Classes = std::array<uint64_t, 256>;   // INST tokens by their class.
using NamedCounts = std::map<std::string_view, uint64_t>;

struct TokenTally {
  std::array<LowBytes, kGenerations.size()> low_bytes{};
  std::array<Classes, kGenerations.size()> classes{};
  uint64_t immediates = 0;  // Instructions that take no unit, such as waits. One token can stand for several.
  std::array<Stall, kStallKinds> stalls{};

  void add(const TokenTally& other);

  // Both leave out what did not occur.
  NamedCounts tokens() const;
  NamedCounts instructions() const;
};

}  // namespace rackgauge::rgp
