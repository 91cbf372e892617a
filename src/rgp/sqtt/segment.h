// What one shader engine recorded of one trace. Times are cycles of its own, from its start.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "base/names.h"

namespace rackgauge::rgp {

using Cycle = uint64_t;

inline constexpr uint32_t kNoMark = std::numeric_limits<uint32_t>::max();
inline constexpr uint32_t kNoCommand = std::numeric_limits<uint32_t>::max();

enum class Kind : uint8_t { kDispatch, kDraw, kBarrier, kUserRegion, kUserInstant, kCommandBuffer };

inline constexpr auto kKinds = std::to_array<Named<Kind>>({{"dispatch", Kind::kDispatch},
                                                           {"draw", Kind::kDraw},
                                                           {"barrier", Kind::kBarrier},
                                                           {"user-region", Kind::kUserRegion},
                                                           {"user-instant", Kind::kUserInstant},
                                                           {"command-buffer", Kind::kCommandBuffer}});

constexpr bool runs_waves(Kind kind) { return kind == Kind::kDispatch || kind == Kind::kDraw; }

// The same in every shader engine's copy of a command.
struct Identity {
  uint64_t pipeline = 0;  // The API's hash; 0 if none was bound.
  uint32_t serial = 0;    // A sequence number, a command buffer's id, or a hash of a marker's text.
  uint32_t command = 0;   // Or a barrier's reason.
  Kind kind = Kind::kDispatch;
  uint8_t queue = 0;  // Micro-engine * 4 + pipe.

  bool operator==(const Identity&) const = default;
};

// A command, as one shader engine saw it.
struct Mark {
  Identity identity;
  Cycle seen = 0;   // When its marker or its launch arrived.
  Cycle begin = 0;  // For a dispatch or draw, these two cover its waves, and mean nothing without any.
  Cycle end = 0;
  uint64_t address = 0;  // Of a dispatch's program.
  std::array<uint32_t, 3> groups{};
  uint32_t waves = 0;
  uint32_t text = 0;  // For a user's marker, its place in Segment::texts.
  bool complete = true;
};

struct Location {
  uint8_t array = 0;
  uint8_t unit = 0;  // A CU on gfx9, and a WGP later.
  uint8_t simd = 0;
  uint8_t slot = 0;

  // Below 4096.
  unsigned key() const { return array << 11 | unit << 7 | simd << 5 | slot; }
  static Location of_key(uint64_t key) { return at(key >> 11, key >> 7 & 15, key >> 5 & 3, key & 31); }
  static Location at(uint64_t array, uint64_t unit, uint64_t simd, uint64_t slot) {
    return {static_cast<uint8_t>(array), static_cast<uint8_t>(unit), static_cast<uint8_t>(simd),
            static_cast<uint8_t>(slot)};
  }
};

struct Wave {
  Cycle begin = 0;
  Cycle end = 0;
  uint32_t mark = kNoMark;
  Location location;
  bool complete = true;
};

// The GPU's timestamp counter at one cycle.
struct Anchor {
  Cycle cycle = 0;
  uint64_t ticks = 0;
};

struct Segment {
  size_t stream = 0;  // Its place in Contents::streams.
  Cycle last_cycle = 0;
  unsigned counter_bits = 0;
  std::vector<Mark> marks;
  std::vector<std::string> texts;
  std::vector<Anchor> anchors;  // Both values grow, and the counter's wrapping is undone.
  std::vector<Wave> waves;      // In the order of their ends, if they are kept.
  std::vector<Cycle> losses;    // Where tokens were lost; kept when waves are.
};

// How much of a segment is held.
struct Retention {
  size_t marks = 0;
  size_t anchors = 0;
  bool waves = false;
};

}  // namespace rackgauge::rgp
