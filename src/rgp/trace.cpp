#include "rgp/trace.h"

#include <fmt/core.h>

#include "rgp/sqtt/commands.h"

namespace rackgauge::rgp {
namespace {

// How far from where it is expected a command is looked for: queues interleave differently in each engine, and
// tokens get lost.
constexpr size_t kLookBack = 32;
constexpr size_t kLookAhead = 512;

// The value nearest to `near` whose low bits are `counter`.
uint64_t unwrapped(uint64_t counter, unsigned width, uint64_t near) {
  return near + (static_cast<int64_t>((counter - near) << (64 - width)) >> (64 - width));
}

}  // namespace

std::string Activity::label() const {
  if (!name.empty()) return std::string(name);
  if (identity.kind == Kind::kBarrier) return std::string(barrier_reason(identity.command));
  if (identity.kind == Kind::kCommandBuffer) return fmt::format("command buffer {:#x}", identity.serial);
  if (identity.pipeline != 0) return fmt::format("pipeline {:#018x}", identity.pipeline);
  const std::string_view command = command_name(identity.command);
  return std::string(command.empty() ? name_of(kKinds, identity.kind) : command);
}

Nanos Lane::at(Cycle cycle) const {
  if (borrowed_ == nullptr) return map_.at(cycle);
  if (shifts_.empty()) return borrowed_->at(cycle);
  const auto after = std::ranges::upper_bound(shifts_, cycle, {}, &Shift::from);
  return borrowed_->at(cycle + (after == shifts_.begin() ? *after : after[-1]).cycles);
}

Assembler::Assembler(const Contents& contents, const Names& names, const Recovery& recovery, uint64_t given_shader_hz)
    : contents_(contents),
      names_(names),
      given_shader_hz_(given_shader_hz),
      recovery_(recovery),
      base_(contents, recovery_.ticks_per_s()) {
  for (const QueueEvent& event : contents.queue_events) {
    if (event.kind != QueueEvent::kSubmit || event.gpu_begin == 0) continue;
    first_submit_ticks_ = std::min(first_submit_ticks_.value_or(event.gpu_begin), event.gpu_begin);
  }
  nearby_ticks_ = first_submit_ticks_;
  if (!nearby_ticks_ && !contents.counters.empty() && contents.counters.front().size() > 0) {
    nearby_ticks_ = contents.counters.front().gpu_ticks(0);
  }
  for (const Calibration& pair : contents.calibrations) {
    if (!nearby_ticks_ && pair.gpu_ticks != 0) nearby_ticks_ = pair.gpu_ticks;
  }
  if (nearby_ticks_) timing_.origin = base_.is_calibrated() ? TimeOrigin::kHostMonotonic : TimeOrigin::kGpuTimestamp;
}

const Trace& Assembler::assemble(std::span<const Segment* const> segments) {
  trace_.activities.clear();
  last_matched_by_.clear();
  make_lanes(segments);
  for (uint32_t lane = 0; lane < trace_.lanes.size(); ++lane) match(lane);
  for (Lane& lane : std::span(trace_.lanes).subspan(1)) {
    if (!lane.is_timed()) borrow_clock(lane);
  }
  if (trace_.lanes.front().segment().anchors.empty()) {
    place_by_assumption();
  } else {
    place_by_anchors();
  }
  measure();
  previous_end_ = trace_.end;
  return trace_;
}

void Assembler::make_lanes(std::span<const Segment* const> segments) {
  const ClockChoice fixed = choose_clock(contents_, ClockKind::kShader, recovery_.hz() ? recovery_.hz() : expected_hz_,
                                         {.given_hz = given_shader_hz_});
  const auto* const leader = *std::ranges::max_element(segments, {}, [&](const Segment* segment) {
    return std::tuple(recovery_.hz_of(*segment).has_value(), segment->anchors.size(), segment->marks.size());
  });
  if (!recovery_.hz_of(*leader) && (!timing_.fixed_clock || fixed.source == ClockSource::kAssumed)) {
    timing_.fixed_clock = fixed;
  }
  trace_.lanes.clear();
  const auto add = [&](const Segment& segment) {
    const std::optional<double> hz = recovery_.hz_of(segment);
    // Tokens that are too close to give a rate still say when the trace was.
    const std::span anchors =
        std::span(segment.anchors).first(hz || segment.anchors.empty() ? segment.anchors.size() : 1);
    trace_.lanes.emplace_back(segment, TimeMap(anchors, base_.ns_per_tick(), hz.value_or(fixed.hz)), hz.has_value());
  };
  add(*leader);
  for (const Segment* segment : segments) {
    if (segment != leader) add(*segment);
  }
}

// Every engine gets a copy of each marker. This finds the activity that each is a copy of, or starts one.
void Assembler::match(uint32_t index) {
  Lane& lane = trace_.lanes[index];
  std::vector<Activity>& activities = trace_.activities;
  const size_t known = activities.size();
  lane.activities_.reserve(lane.segment().marks.size());
  size_t expected = 0;
  for (const Mark& mark : lane.segment().marks) {
    const size_t stop = std::min(known, expected + kLookAhead);
    size_t found = expected - std::min(expected, kLookBack);
    while (found < stop && (last_matched_by_[found] == index || activities[found].identity != mark.identity)) ++found;
    if (found < stop) {
      expected = std::max(expected, found + 1);
      last_matched_by_[found] = index;
    } else {
      found = activities.size();
      std::string_view name;
      if (runs_waves(mark.identity.kind)) name = names_.find(mark.identity.pipeline, mark.address);
      if (mark.identity.kind == Kind::kUserRegion || mark.identity.kind == Kind::kUserInstant) {
        name = lane.segment().texts[mark.text];
      }
      activities.push_back(
          {.identity = mark.identity, .name = name, .start = kNever, .end = -kNever, .groups = mark.groups});
      last_matched_by_.push_back(index);
    }
    lane.activities_.push_back(found);
  }
}

// Each engine counts from a start of its own, but all see a command at the same moment.
void Assembler::borrow_clock(Lane& lane) const {
  const Lane& leader = trace_.lanes.front();
  const std::vector<Mark>& marks = lane.segment().marks;
  lane.borrowed_ = &leader.map_;
  for (size_t mark = 0; mark < marks.size(); ++mark) {
    // The leader was matched first, so its marks and the activities are numbered alike.
    const size_t activity = lane.activities_[mark];
    if (activity >= leader.segment().marks.size()) continue;
    const Cycle seen = marks[mark].seen;
    if (!lane.shifts_.empty() && seen <= lane.shifts_.back().from) continue;
    lane.shifts_.push_back({seen, static_cast<double>(leader.segment().marks[activity].seen) - seen});
  }
}

void Assembler::place_by_anchors() {
  if (timing_.origin == TimeOrigin::kTraceStart && !previous_end_) timing_.origin = TimeOrigin::kGpuTimestamp;
  const auto place = [&] {
    for (Lane& lane : trace_.lanes) {
      const Segment& segment = lane.segment();
      if (lane.borrowed_ != nullptr) continue;
      const uint64_t counter = segment.anchors.front().ticks;
      nearby_ticks_ = unwrapped(counter, segment.counter_bits, nearby_ticks_.value_or(counter));
      lane.map_.set_origin(base_.of_gpu(*nearby_ticks_) + delay_);
    }
  };
  place();
  const Lane& leader = trace_.lanes.front();
  // Joined traces can come from different runs, in any order. Each then follows the one before.
  if (previous_end_ && leader.map_.origin() <= previous_anchor_.value_or(kNever)) {
    delay_ = to_nanos(static_cast<double>(delay_ + *previous_end_ - leader.at(0)));
    timing_.placement_assumed = true;
    place();
  }
  previous_anchor_ = leader.at(leader.segment().anchors.back().cycle);
}

void Assembler::place_by_assumption() {
  Lane& leader = trace_.lanes.front();
  Nanos earliest = 0;
  for (const Lane& lane : trace_.lanes) earliest = std::min(earliest, lane.at(0));
  Nanos origin = -earliest;
  if (previous_end_) {
    origin += *previous_end_;
  } else if (first_submit_ticks_ && !leader.segment().marks.empty()) {
    origin = base_.of_gpu(*first_submit_ticks_) - leader.at(leader.segment().marks.front().seen);
  } else if (nearby_ticks_) {
    origin += base_.of_gpu(*nearby_ticks_);
  }
  leader.map_.set_origin(to_nanos(static_cast<double>(origin)));
  timing_.placement_assumed |= previous_end_ || nearby_ticks_;
  // A later trace keeps its own time if that leaves room for this one, and the time line is the GPU's.
  if (timing_.origin != TimeOrigin::kTraceStart) previous_anchor_ = leader.at(leader.segment().last_cycle);
}

void Assembler::measure() {
  trace_.start = kNever;
  trace_.end = -kNever;
  for (const Lane& lane : trace_.lanes) {
    trace_.start = std::min(trace_.start, lane.at(0));
    trace_.end = std::max({trace_.end, trace_.start, lane.at(lane.segment().last_cycle)});
    for (uint32_t index = 0; const Mark& mark : lane.segment().marks) {
      Activity& activity = trace_.activities[lane.activity_of(index++)];
      const bool idle = runs_waves(mark.identity.kind) && mark.waves == 0;
      if (idle && activity.waves != 0) continue;
      const Nanos start = lane.at(idle ? mark.seen : mark.begin);
      const Nanos end = idle ? start : std::max(start, lane.at(mark.end));
      // The first waves replace what was known only from launches.
      const bool first_waves = mark.waves != 0 && activity.waves == 0;
      activity.start = first_waves ? start : std::min(activity.start, start);
      activity.end = first_waves ? end : std::max(activity.end, end);
      activity.waves += mark.waves;
      activity.complete = activity.complete && mark.complete;
    }
  }
}

}  // namespace rackgauge::rgp
