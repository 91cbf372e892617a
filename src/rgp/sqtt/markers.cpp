#include "rgp/sqtt/markers.h"

#include "rgp/limits.h"

namespace rackgauge::rgp {
namespace {

enum Marker : uint32_t {
  kCommand = 0,
  kBufferBegin = 1,
  kBufferEnd = 2,
  kBarrierBegin = 3,
  kBarrierEnd = 4,
  kUserEvent = 5,
  kBind = 12,
};

enum UserEvent : uint32_t { kInstant, kPop, kPush };

// In dwords, by identifier. 0 where no layout is published: then the first dword counts the rest.
constexpr std::array<uint8_t, 16> kMarkerLengths = {3, 4, 3, 2, 2, 2, 1, 0, 0, 2, 0, 0, 3, 0, 0, 0};
constexpr uint32_t kRocmProtocol = 0x434f5200;
constexpr uint32_t kLongestUserText = 1 << 20;
// The events that are kept are limited in number. Their texts are limited too, to this many bytes for each event.
constexpr size_t kTextPerEvent = 64;

uint32_t encoded_length(uint32_t first) {
  const uint32_t identifier = bits(first, 3, 0);
  if (identifier == kCommand && bit(first, 31)) return 6;
  if (identifier == kUserEvent && bits(first, 19, 12) == kPop) return 1;
  return kMarkerLengths[identifier] != 0 ? kMarkerLengths[identifier] : 1 + bits(first, 6, 4);
}

}  // namespace

std::string_view barrier_reason(uint32_t reason) {
  constexpr auto kReasons =
      std::to_array<Named<uint32_t>>({{"pipeline barrier", 1}, {"render pass", 2}, {"event wait", 3}});
  return bit(reason, 31) && reason != ~0U ? "driver-internal" : name_of(kReasons, reason);
}

void MarkerParser::begin(Segment& segment, StreamTally& tally, size_t most_events) {
  segment_ = &segment;
  tally_ = &tally;
  most_events_ = most_events;
  text_bytes_ = 0;
  latest_queue_ = 0;
  rocm_.reset();
  queues_ = {};
}

void MarkerParser::finish(Cycle now) {
  for (EngineEvent& event : segment_->events) {
    if (!event.complete && !runs_waves(event.id.kind)) event.end = now;
  }
  for (unsigned queue = 0; queue < kQueues; ++queue) {
    if (queues_[queue].received != 0) ++tally_->broken_markers;
    open_regions_[queue].clear();
  }
}

uint32_t MarkerParser::add(const EventId& id, Cycle now, bool complete) {
  if (segment_->events.size() >= most_events_) {
    ++tally_->dropped_events;
    return kNoEvent;
  }
  segment_->events.push_back({.id = id, .seen = now, .begin = now, .end = now, .complete = complete});
  return segment_->events.size() - 1;
}

void MarkerParser::close(uint32_t& event, Cycle now) {
  if (event == kNoEvent) return;
  segment_->events[event].end = now;
  segment_->events[event].complete = true;
  event = kNoEvent;
}

void MarkerParser::set_running(unsigned queue, uint32_t event) {
  queues_[queue].running = event;
  queues_[queue].active = true;
  latest_queue_ = queue;
}

void MarkerParser::read_registers(const Queue& queue, EngineEvent& event) const {
  const auto value = [&](uint32_t number) { return uint64_t{queue.registers[number - kThreadsX]}; };
  event.address = (value(kProgramHigh) << 32 | value(kProgramLow)) << 8;
  if (rocm_) event.load = rocm_->find(event.address);
  for (uint32_t axis = 0; axis < 3; ++axis) event.shape.threads[axis] = bits(value(kThreadsX + axis), 12, 0);
}

void MarkerParser::start_dispatch(unsigned queue_index, uint32_t event) {
  Queue& queue = queues_[queue_index];
  if (queue.dispatching < event) end_dispatch(queue_index);
  queue.dispatching = event;
  set_running(queue_index, event);
  if (event == kNoEvent) return;
  segment_->events[event].all_started = false;
  read_registers(queue, segment_->events[event]);
}

void MarkerParser::end_dispatch(unsigned queue_index) {
  const uint32_t event = queues_[queue_index].dispatching;
  if (event != kNoEvent) segment_->events[event].all_started = true;
}

// A launch that ran without reach_launch() awaits none, and neither do those before it.
void MarkerParser::forget_started_launches(Queue& queue) const {
  if (queue.shows_reaching || queue.dispatching == kNoEvent) return;
  const EngineEvent& latest = segment_->events[queue.dispatching];
  if (latest.waves != 0 || latest.all_started) queue.unreached = 0;
}

void MarkerParser::launch(Cycle now, unsigned queue_index, uint32_t initiator) {
  constexpr uint32_t kPartialGroups = 1 << 1;
  constexpr uint32_t kSizeInThreads = 1 << 5;
  if (!bit(initiator, 0)) return;
  Queue& queue = queues_[queue_index];
  uint32_t event = std::exchange(queue.announced, kNoEvent);
  if (event == kNoEvent) event = add({.command = kNoCommand, .queue = static_cast<uint8_t>(queue_index)}, now, true);
  queue.shows_launches = true;
  forget_started_launches(queue);
  if (!queue.shows_reaching) start_dispatch(queue_index, event);
  if (event == kNoEvent) return;
  if (queue.unreached++ == 0) queue.first_unreached = event;
  if (queue.drawing == event) queue.drawing = queue.drawing_before;
  EngineEvent& launched = segment_->events[event];
  launched.seen = now;
  launched.shape.wave_size = (initiator & kWave32) != 0 ? 32 : 64;
  launched.shape.may_be_partial = (initiator & (kPartialGroups | kSizeInThreads)) != 0;
  // Only now is it clear that a copy or a clear is not drawn.
  launched.id.kind = EventKind::kDispatch;
  if (launched.id.command != kNoCommand) launched.id.pipeline = queue.pipelines[1];
}

void MarkerParser::reach_launch(unsigned queue_index, uint32_t initiator) {
  if (!bit(initiator, 0)) return;
  Queue& queue = queues_[queue_index];
  forget_started_launches(queue);
  if (queue.unreached == 0) {
    // The launch was lost, or not kept.
    if (queue.shows_reaching) start_dispatch(queue_index, kNoEvent);
    return;
  }
  const auto is_launch = [&](const EngineEvent& event) {
    return event.id.queue == queue_index && event.shape.wave_size != 0;
  };
  while (!is_launch(segment_->events[queue.first_unreached])) ++queue.first_unreached;
  --queue.unreached;
  queue.shows_reaching = true;
  start_dispatch(queue_index, queue.first_unreached++);
}

void MarkerParser::save_context() {
  for (const Queue& queue : queues_) {
    if (queue.dispatching == kNoEvent) continue;
    EngineEvent& event = segment_->events[queue.dispatching];
    event.preempted = event.preempted || !event.all_started;
  }
}

// If a launch went on waiting for a write that was lost, every later one would get the waves of the next.
void MarkerParser::lose_tokens() {
  for (Queue& queue : queues_) queue.unreached = 0;
}

// A marker starts at the first register, and its dwords alternate between the two.
void MarkerParser::write_user_data(Cycle now, unsigned queue_index, bool first_register, uint32_t value) {
  Queue& queue = queues_[queue_index];
  if (rocm_) return first_register ? rocm_->write(value) : void();
  if (first_register != (queue.received % 2 == 0)) {
    if (queue.received != 0) ++tally_->broken_markers;
    queue.received = 0;
    if (!first_register) return;
  }
  if (queue.received == 0) {
    if (value == kRocmProtocol) return void(rocm_.emplace());
    queue.expected = encoded_length(value);
    queue.marker_began = now;
    texts_[queue_index].clear();
  }
  if (queue.received < queue.dwords.size()) queue.dwords[queue.received] = value;
  if (bits(queue.dwords[0], 3, 0) == kUserEvent) {
    if (queue.received == 1) queue.expected += (std::min(value, kLongestUserText) + 3) / sizeof value;
    if (queue.received > 1 && texts_[queue_index].size() < limits::kMaxMarkerText)
      texts_[queue_index] += encoded(value);
  }
  if (++queue.received < queue.expected) return;
  queue.received = 0;
  take_marker(queue.marker_began, queue_index);
}

void MarkerParser::take_marker(Cycle now, unsigned queue_index) {
  Queue& queue = queues_[queue_index];
  const auto open = [&](EventKind kind, uint32_t command) {
    const auto buffer = static_cast<uint32_t>(bits(queue.dwords[0], 26, 7));
    return add({.serial = buffer, .command = command, .kind = kind, .queue = static_cast<uint8_t>(queue_index)}, now,
               false);
  };
  switch (bits(queue.dwords[0], 3, 0)) {
    case kCommand:
      return take_command(queue_index);
    case kBufferBegin:
      queue.command_buffer = open(EventKind::kCommandBuffer, kNoCommand);
      return;
    case kBufferEnd:
      return close(queue.command_buffer, now);
    case kBarrierBegin:
      if (const uint32_t unended = queue.barrier; unended != kNoEvent) {
        close(queue.barrier, now);
        segment_->events[unended].complete = false;
        ++tally_->broken_markers;
      }
      queue.barrier = open(EventKind::kBarrier, queue.dwords[1]);
      return;
    case kBarrierEnd:
      return close(queue.barrier, now);
    case kUserEvent:
      return take_user_event(now, queue_index);
    case kBind:
      queue.pipelines[bits(queue.dwords[0], 7, 7)] = uint64_t{queue.dwords[2]} << 32 | queue.dwords[1];
      return;
    default:
      return;
  }
}

void MarkerParser::take_command(unsigned queue_index) {
  Queue& queue = queues_[queue_index];
  const bool has_groups = bit(queue.dwords[0], 31);
  const auto [command, work] = read_command(list_, bits(queue.dwords[0], 22, 7), has_groups);
  const bool dispatches = work == Command::kDispatch;
  const uint32_t event = add({.pipeline = queue.pipelines[dispatches ? 1 : 0],
                              .serial = queue.dwords[2],
                              .command = command,
                              .kind = dispatches ? EventKind::kDispatch : EventKind::kDraw,
                              .queue = static_cast<uint8_t>(queue_index),
                              .list = list_},
                             queue.marker_began, true);
  if (has_groups && event != kNoEvent) {
    // CLR leaves the dimensions that a kernel does not use at 0.
    const uint32_t least = list_ == CommandList::kClr ? 1 : 0;
    for (size_t axis = 0; axis < 3; ++axis)
      segment_->events[event].groups[axis] = std::max(queue.dwords[3 + axis], least);
  }
  queue.announced = work == Command::kDraw ? kNoEvent : event;
  if (!dispatches) queue.drawing_before = std::exchange(queue.drawing, event);
  // Until a dispatch is launched, new waves are still those of the one before. Only micro-engine 0 can draw a copy.
  const bool awaits_launch = dispatches || (work == Command::kEither && queue_index >= queue_number(1, 0));
  if (!awaits_launch || !queue.shows_launches) set_running(queue_index, event);
}

void MarkerParser::take_user_event(Cycle now, unsigned queue_index) {
  std::vector<uint32_t>& open = open_regions_[queue_index];
  const uint64_t action = bits(queues_[queue_index].dwords[0], 19, 12);
  if (action == kPop && !open.empty()) {
    close(open.back(), now);
    open.pop_back();
  }
  if (action != kInstant && action != kPush) return;
  const std::string_view text = text_at(texts_[queue_index], 0, queues_[queue_index].dwords[1]);
  text_bytes_ += text.size();
  if (text_bytes_ / kTextPerEvent > most_events_) most_events_ = 0;
  const uint32_t event = add({.serial = static_cast<uint32_t>(std::hash<std::string_view>()(text)),
                              .command = kNoCommand,
                              .kind = action == kPush ? EventKind::kUserRegion : EventKind::kUserInstant,
                              .queue = static_cast<uint8_t>(queue_index)},
                             now, action == kInstant);
  if (event == kNoEvent) return;
  segment_->events[event].text = segment_->texts.size();
  segment_->texts.emplace_back(text);
  if (action == kPush) open.push_back(event);
}

}  // namespace rackgauge::rgp
