// What one shader engine recorded of one trace. Times are cycles of its own, from its start.
#pragma once

#include <array>
#include <limits>

#include "base/names.h"
#include "rgp/sqtt/commands.h"

namespace rackgauge::rgp {

using Cycle = uint64_t;

inline constexpr uint32_t kNoEvent = std::numeric_limits<uint32_t>::max();
inline constexpr uint32_t kNoCommand = std::numeric_limits<uint32_t>::max();

enum class EventKind : uint8_t { kDispatch, kDraw, kBarrier, kUserRegion, kUserInstant, kCommandBuffer };

inline constexpr auto kEventKinds = std::to_array<Named<EventKind>>({{"dispatch", EventKind::kDispatch},
                                                                     {"draw", EventKind::kDraw},
                                                                     {"barrier", EventKind::kBarrier},
                                                                     {"user-region", EventKind::kUserRegion},
                                                                     {"user-instant", EventKind::kUserInstant},
                                                                     {"command-buffer", EventKind::kCommandBuffer}});

constexpr bool runs_waves(EventKind kind) { return kind == EventKind::kDispatch || kind == EventKind::kDraw; }

// What is the same in every shader engine's copy of an event, so that the copies can be matched.
struct EventId {
  uint64_t pipeline = 0;  // The API's hash; 0 if none was bound.
  uint32_t serial = 0;    // A sequence number, a command buffer's id, or a hash of a marker's text.
  uint32_t command = 0;   // Or a barrier's reason.
  EventKind kind = EventKind::kDispatch;
  uint8_t queue = 0;                         // Micro-engine * 4 + pipe.
  CommandList list = CommandList::kUnknown;  // Of `command`.

  bool operator==(const EventId&) const = default;
};

// How a dispatch's groups divide into waves, by the registers of its launch. Zeros where the trace does not say.
struct GroupShape {
  std::array<uint16_t, 3> threads{};  // The workgroup size.
  uint8_t wave_size = 0;              // 32 or 64.
  bool may_be_partial = false;        // The last group of each dimension may be smaller.
};

// A code object, as ROCm's markers tell of it.
struct CodeLoad {
  uint64_t id = 0;  // 0 if unknown.
  uint64_t address = 0;
};

// A dispatch, draw, barrier, user marker or command buffer, as one shader engine saw it.
struct EngineEvent {
  EventId id;
  Cycle seen = 0;   // When its marker or its launch arrived.
  Cycle begin = 0;  // For a dispatch or draw, these two cover its waves, and mean nothing without any.
  Cycle end = 0;
  uint64_t address = 0;  // Of a dispatch's program.
  CodeLoad load;         // That holds it.
  std::array<uint32_t, 3> groups{};
  uint32_t waves = 0;
  uint32_t text = 0;  // For a user's marker, its place in Segment::texts.
  GroupShape shape;
  bool complete = true;
  bool all_started = false;  // The engine went on from this dispatch, so the trace's end cut off none of its waves.
  bool preempted = false;    // Its waves may have been saved, and started a second time.
};

struct WaveSlot {
  uint8_t array = 0;
  uint8_t unit = 0;  // A CU on gfx9, and a WGP later.
  uint8_t simd = 0;
  uint8_t slot = 0;

  // Below 4096.
  unsigned key() const { return array << 11 | unit << 7 | simd << 5 | slot; }
  static WaveSlot from_key(uint64_t key) { return at(key >> 11, key >> 7 & 15, key >> 5 & 3, key & 31); }
  static WaveSlot at(uint64_t array, uint64_t unit, uint64_t simd, uint64_t slot) {
    return {static_cast<uint8_t>(array), static_cast<uint8_t>(unit), static_cast<uint8_t>(simd),
            static_cast<uint8_t>(slot)};
  }
};

struct Wave {
  Cycle begin = 0;
  Cycle end = 0;
  uint32_t event = kNoEvent;
  WaveSlot location;
  bool complete = true;
};

struct Line;

// One instruction of one wave. It issued at start + stall.
struct InstructionSlice {
  const Line* line = nullptr;
  Cycle start = 0;
  Cycle duration = 0;
  Cycle stall = 0;
};

struct WaveInstructions {
  WaveSlot location;
  std::vector<InstructionSlice> slices;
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
  bool has_gaps = false;  // Tokens were lost, or not understood.
  std::vector<EngineEvent> events;
  std::vector<std::string> texts;
  std::vector<Anchor> anchors;                 // Cycles and ticks both ascend; the ticks are unwrapped.
  std::vector<Wave> waves;                     // In the order of their ends, if they are kept.
  std::vector<Cycle> losses;                   // Where tokens were lost; kept when waves are.
  std::vector<WaveInstructions> instructions;  // Of followed waves, if they are kept.
};

// How much of a segment is held.
struct Retention {
  size_t events = 0;
  size_t anchors = 0;
  bool waves = false;
  size_t instructions = 0;  // Of all the segments of a shader engine together.
};

}  // namespace rackgauge::rgp
