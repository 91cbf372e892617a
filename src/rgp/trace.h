// One trace: the segments of all shader engines, merged and in nanoseconds.
#pragma once

#include "rgp/clocks.h"
#include "rgp/symbols.h"

namespace rackgauge::rgp {

// An event, merged from the copies that all shader engines have of it.
struct Activity {
  EventId id;
  std::string_view name;  // Empty if unknown. That of a user's marker lasts only as long as its trace.
  Nanos start = 0;
  Nanos end = 0;
  std::array<uint32_t, 3> groups{};
  uint32_t waves = 0;
  bool complete = true;

  // None for a dispatch or draw of which no traced engine ran a wave.
  std::optional<Nanos> duration() const {
    return runs_waves(id.kind) && waves == 0 ? std::nullopt : std::optional(end - start);
  }
  // The name; without one, the barrier's reason, the pipeline's hash or the API call.
  std::string label() const;
};

// One shader engine's part in a trace.
class EngineTrace {
 public:
  EngineTrace(const Segment& segment, TimeMap map, bool timed)
      : segment_(&segment), map_(std::move(map)), timed_(timed) {}

  const Segment& segment() const { return *segment_; }
  const TimeMap& map() const { return map_; }
  // Whether its own real-time tokens are enough to give its rate.
  bool is_timed() const { return timed_; }
  Nanos at(Cycle cycle) const;
  // The place in Trace::activities of one of the segment's events.
  size_t activity_index(uint32_t event) const { return activities_[event]; }

 private:
  friend class TraceAssembler;

  // From the cycle `from` on, the leader's cycle count is ahead of this engine's by `cycles`.
  struct Shift {
    Cycle from;
    double cycles;
  };

  const Segment* segment_;
  TimeMap map_;
  bool timed_;
  const TimeMap* borrowed_ = nullptr;
  std::vector<Shift> shifts_;
  std::vector<uint32_t> activities_;
};

struct Trace {
  std::vector<EngineTrace> engines;  // The first has the most real-time tokens.
  std::vector<Activity> activities;
  Nanos start = 0;
  Nanos end = 0;
};

enum class TimeOrigin { kHostMonotonic, kGpuTimestamp, kTraceStart };

inline constexpr auto kTimeOrigins = std::to_array<Named<TimeOrigin>>({{"host-monotonic", TimeOrigin::kHostMonotonic},
                                                                       {"gpu-timestamp", TimeOrigin::kGpuTimestamp},
                                                                       {"trace-start", TimeOrigin::kTraceStart}});

// How far the times of a capture can be trusted.
struct Timing {
  TimeOrigin origin = TimeOrigin::kTraceStart;
  bool placement_assumed = false;  // A trace had no timestamp to say when it began.
  // The clock of traces that have no real-time tokens; none if all have.
  std::optional<ClockChoice> fixed_clock;
};

// Makes traces of segments, in order, and places each on the time line. For each trace:
//  1. The engine with the most real-time tokens becomes the leader. An engine that has enough of them gets a TimeMap
//     from its own cycles to nanoseconds.
//  2. The engines' copies of each event are matched into one Activity, the leader's first.
//  3. An engine without enough tokens borrows the leader's TimeMap, lined up at each event that both saw.
//  4. The trace is placed by its first real-time token. Without one it follows the trace before, or else starts at the
//     first submission. A trace whose tokens lie before the previous trace's is delayed until that has ended.
class TraceAssembler {
 public:
  TraceAssembler(const Contents& contents, const SymbolResolver& names, const ClockRecovery& recovery,
                 uint64_t given_shader_hz);

  // The result lasts until the next call, and as long as the segments.
  const Trace& assemble(std::span<const Segment* const> segments);

  // Sets the shader clock for the traces that come before the first with real-time tokens.
  void expect_clock(std::optional<uint64_t> hz) { expected_hz_ = hz; }

  const Timing& timing() const { return timing_; }

 private:
  void make_engine_traces(std::span<const Segment* const> segments);
  void match(uint32_t index);
  void borrow_clock(EngineTrace& engine) const;
  void place_by_anchors();
  void place_by_assumption();
  void measure();

  const Contents& contents_;
  const SymbolResolver& names_;
  uint64_t given_shader_hz_;
  const ClockRecovery& recovery_;
  std::optional<uint64_t> expected_hz_;
  TimeBase base_;
  Timing timing_;
  Trace trace_;
  std::vector<uint32_t> last_matched_by_;  // For each activity, the last engine that had a copy of it.

  std::optional<uint64_t> first_submit_ticks_;
  std::optional<uint64_t> nearby_ticks_;  // A whole reading of the counter, to complete the tokens' short ones.
  std::optional<Nanos> previous_anchor_;
  std::optional<Nanos> previous_end_;
  Nanos delay_ = 0;
};

}  // namespace rackgauge::rgp
