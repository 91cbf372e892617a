#include "rgp/trace.h"

#include "rgp/sqtt/markers.h"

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
  if (id.kind == EventKind::kBarrier) return std::string(barrier_reason(id.command));
  if (id.kind == EventKind::kCommandBuffer) return fmt::format("command buffer {:#x}", id.serial);
  if (id.pipeline != 0) return fmt::format("pipeline {:#018x}", id.pipeline);
  const std::string_view command = command_name(id.list, id.command);
  return std::string(command.empty() ? name_of(kEventKinds, id.kind) : command);
}

Nanos EngineTrace::at(Cycle cycle) const {
  if (borrowed_ == nullptr) return map_.at(cycle);
  if (shifts_.empty()) return borrowed_->at(cycle);
  const auto after = std::ranges::upper_bound(shifts_, cycle, {}, &Shift::from);
  return borrowed_->at(cycle + (after == shifts_.begin() ? *after : after[-1]).cycles);
}

TraceAssembler::TraceAssembler(const Contents& contents, const SymbolResolver& names, const ClockRecovery& recovery,
                               uint64_t given_shader_hz)
    : contents_(contents),
      names_(names),
      given_shader_hz_(given_shader_hz),
      recovery_(recovery),
      base_(contents, recovery_.ticks_per_s()) {
  for (const QueueEvent& event : contents.queue_events) {
    if (event.type != QueueEvent::kSubmit || event.gpu_begin == 0) continue;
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

const Trace& TraceAssembler::assemble(std::span<const Segment* const> segments) {
  trace_.activities.clear();
  last_matched_by_.clear();
  make_engine_traces(segments);
  for (uint32_t engine = 0; engine < trace_.engines.size(); ++engine) match(engine);
  for (EngineTrace& engine : std::span(trace_.engines).subspan(1)) {
    if (!engine.is_timed()) borrow_clock(engine);
  }
  if (trace_.engines.front().segment().anchors.empty()) {
    place_by_assumption();
  } else {
    place_by_anchors();
  }
  measure();
  previous_end_ = trace_.end;
  return trace_;
}

void TraceAssembler::make_engine_traces(std::span<const Segment* const> segments) {
  const ClockChoice fixed = choose_clock(contents_, ClockKind::kShader, recovery_.hz() ? recovery_.hz() : expected_hz_,
                                         {.given_hz = given_shader_hz_});
  const auto* const leader = *std::ranges::max_element(segments, {}, [&](const Segment* segment) {
    return std::tuple(recovery_.segment_hz(*segment).has_value(), segment->anchors.size(), segment->events.size());
  });
  if (!recovery_.segment_hz(*leader) && (!timing_.fixed_clock || fixed.source == ClockSource::kAssumed)) {
    timing_.fixed_clock = fixed;
  }
  trace_.engines.clear();
  const auto add = [&](const Segment& segment) {
    const std::optional<double> hz = recovery_.segment_hz(segment);
    // Tokens that are too close to give a rate still say when the trace was.
    const std::span anchors =
        std::span(segment.anchors).first(hz || segment.anchors.empty() ? segment.anchors.size() : 1);
    trace_.engines.emplace_back(segment, TimeMap(anchors, base_.ns_per_tick(), hz.value_or(fixed.hz)), hz.has_value());
  };
  add(*leader);
  for (const Segment* segment : segments) {
    if (segment != leader) add(*segment);
  }
}

// Every engine gets a copy of each marker. This finds the activity that each is a copy of, or starts one.
void TraceAssembler::match(uint32_t index) {
  EngineTrace& engine = trace_.engines[index];
  std::vector<Activity>& activities = trace_.activities;
  const size_t known = activities.size();
  engine.activities_.reserve(engine.segment().events.size());
  size_t expected = 0;
  for (const EngineEvent& event : engine.segment().events) {
    const size_t stop = std::min(known, expected + kLookAhead);
    size_t found = expected - std::min(expected, kLookBack);
    while (found < stop && (last_matched_by_[found] == index || activities[found].id != event.id)) ++found;
    if (found < stop) {
      expected = std::max(expected, found + 1);
      last_matched_by_[found] = index;
    } else {
      found = activities.size();
      std::string_view name;
      if (is_runtime_transfer(event.id.list, event.id.command)) {
        name = command_name(event.id.list, event.id.command);
      } else if (runs_waves(event.id.kind)) {
        name = names_.find(event.id.pipeline, event.address);
      }
      if (event.id.kind == EventKind::kUserRegion || event.id.kind == EventKind::kUserInstant) {
        name = engine.segment().texts[event.text];
      }
      activities.push_back({.id = event.id, .name = name, .start = kNever, .end = -kNever, .groups = event.groups});
      last_matched_by_.push_back(index);
    }
    engine.activities_.push_back(found);
  }
}

// Each engine counts from a start of its own, but all see a command at the same moment.
void TraceAssembler::borrow_clock(EngineTrace& engine) const {
  const EngineTrace& leader = trace_.engines.front();
  const std::vector<EngineEvent>& events = engine.segment().events;
  engine.borrowed_ = &leader.map_;
  for (size_t event = 0; event < events.size(); ++event) {
    // The leader was matched first, so its events and the activities are numbered alike.
    const size_t activity = engine.activities_[event];
    if (activity >= leader.segment().events.size()) continue;
    const Cycle seen = events[event].seen;
    if (!engine.shifts_.empty() && seen <= engine.shifts_.back().from) continue;
    engine.shifts_.push_back({seen, static_cast<double>(leader.segment().events[activity].seen) - seen});
  }
}

void TraceAssembler::place_by_anchors() {
  if (timing_.origin == TimeOrigin::kTraceStart && !previous_end_) timing_.origin = TimeOrigin::kGpuTimestamp;
  const auto place = [&] {
    for (EngineTrace& engine : trace_.engines) {
      const Segment& segment = engine.segment();
      if (engine.borrowed_ != nullptr) continue;
      const uint64_t counter = segment.anchors.front().ticks;
      nearby_ticks_ = unwrapped(counter, segment.counter_bits, nearby_ticks_.value_or(counter));
      engine.map_.set_origin(base_.from_gpu_ticks(*nearby_ticks_) + delay_);
    }
  };
  place();
  const EngineTrace& leader = trace_.engines.front();
  // Joined traces can come from different runs, in any order. Each then follows the one before.
  if (previous_end_ && leader.map_.origin() <= previous_anchor_.value_or(kNever)) {
    delay_ = to_nanos(static_cast<double>(delay_ + *previous_end_ - leader.at(0)));
    timing_.placement_assumed = true;
    place();
  }
  previous_anchor_ = leader.at(leader.segment().anchors.back().cycle);
}

void TraceAssembler::place_by_assumption() {
  EngineTrace& leader = trace_.engines.front();
  Nanos earliest = 0;
  for (const EngineTrace& engine : trace_.engines) earliest = std::min(earliest, engine.at(0));
  Nanos origin = -earliest;
  if (previous_end_) {
    origin += *previous_end_;
  } else if (first_submit_ticks_ && !leader.segment().events.empty()) {
    origin = base_.from_gpu_ticks(*first_submit_ticks_) - leader.at(leader.segment().events.front().seen);
  } else if (nearby_ticks_) {
    origin += base_.from_gpu_ticks(*nearby_ticks_);
  }
  leader.map_.set_origin(to_nanos(static_cast<double>(origin)));
  timing_.placement_assumed |= previous_end_ || nearby_ticks_;
  // A later trace keeps its own time if that leaves room for this one, and the time line is the GPU's.
  if (timing_.origin != TimeOrigin::kTraceStart) previous_anchor_ = leader.at(leader.segment().last_cycle);
}

void TraceAssembler::measure() {
  trace_.start = kNever;
  trace_.end = -kNever;
  for (const EngineTrace& engine : trace_.engines) {
    trace_.start = std::min(trace_.start, engine.at(0));
    trace_.end = std::max({trace_.end, trace_.start, engine.at(engine.segment().last_cycle)});
    for (uint32_t index = 0; const EngineEvent& event : engine.segment().events) {
      Activity& activity = trace_.activities[engine.activity_index(index++)];
      const bool idle = runs_waves(event.id.kind) && event.waves == 0;
      if (idle && activity.waves != 0) continue;
      const Nanos start = engine.at(idle ? event.seen : event.begin);
      const Nanos end = idle ? start : std::max(start, engine.at(event.end));
      // The first waves replace what was known only from launches.
      const bool first_waves = event.waves != 0 && activity.waves == 0;
      activity.start = first_waves ? start : std::min(activity.start, start);
      activity.end = first_waves ? end : std::max(activity.end, end);
      activity.waves += event.waves;
      activity.complete = activity.complete && event.complete;
    }
  }
}

}  // namespace rackgauge::rgp
