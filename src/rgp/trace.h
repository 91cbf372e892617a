// One trace: the segments of all shader engines, merged and in nanoseconds.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "rgp/names.h"
#include "rgp/time_map.h"

namespace rackgauge::rgp {

// A command, over all shader engines.
struct Activity {
  Identity identity;
  std::string_view name;  // Empty if unknown. That of a user's marker lasts only as long as its trace.
  Nanos start = 0;
  Nanos end = 0;
  std::array<uint32_t, 3> groups{};
  uint32_t waves = 0;
  bool complete = true;

  // None for a dispatch or draw of which no traced engine ran a wave.
  std::optional<Nanos> duration() const {
    return runs_waves(identity.kind) && waves == 0 ? std::nullopt : std::optional(end - start);
  }
  // The name, or else what there is to know it by.
  std::string label() const;
};

// One shader engine's part in a trace.
class Lane {
 public:
  Lane(const Segment& segment, TimeMap map, bool timed) : segment_(&segment), map_(std::move(map)), timed_(timed) {}

  const Segment& segment() const { return *segment_; }
  const TimeMap& map() const { return map_; }
  // Whether its own real-time tokens are enough to give its rate.
  bool is_timed() const { return timed_; }
  Nanos at(Cycle cycle) const;
  // The place in Trace::activities of one of the segment's marks.
  size_t activity_of(uint32_t mark) const { return activities_[mark]; }

 private:
  friend class Assembler;

  // From this cycle on, the leading lane's count is ahead by so much.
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
  std::vector<Lane> lanes;  // The first has the most real-time tokens.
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
  bool placement_assumed = false;  // Some trace had nothing of its own to say when it began.
  // The clock of traces that have no real-time tokens; none if all have.
  std::optional<ClockChoice> fixed_clock;
};

// Makes traces of segments, in order, and places each on the time line.
class Assembler {
 public:
  Assembler(const Contents& contents, const Names& names, const Recovery& recovery, uint64_t given_shader_hz);

  // The result lasts until the next call, and as long as the segments.
  const Trace& assemble(std::span<const Segment* const> segments);

  // For traces that come before any that shows the shader clock.
  void expect_clock(std::optional<uint64_t> hz) { expected_hz_ = hz; }

  const Timing& timing() const { return timing_; }

 private:
  void make_lanes(std::span<const Segment* const> segments);
  void match(uint32_t index);
  void borrow_clock(Lane& lane) const;
  void place_by_anchors();
  void place_by_assumption();
  void measure();

  const Contents& contents_;
  const Names& names_;
  uint64_t given_shader_hz_;
  const Recovery& recovery_;
  std::optional<uint64_t> expected_hz_;
  TimeBase base_;
  Timing timing_;
  Trace trace_;
  std::vector<uint32_t> last_matched_by_;  // For each activity, a lane.

  std::optional<uint64_t> first_submit_ticks_;
  std::optional<uint64_t> nearby_ticks_;  // A whole reading of the counter, to complete the tokens' short ones.
  std::optional<Nanos> previous_anchor_;
  std::optional<Nanos> previous_end_;
  Nanos delay_ = 0;
};

}  // namespace rackgauge::rgp
