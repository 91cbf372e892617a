#include "view/perfetto/trace_writer.h"

#include <protozero/pbf_writer.hpp>

#include "base/safe_text.h"

namespace rackgauge::perfetto {
namespace {

using Message = protozero::pbf_writer;

// Field numbers and values, from Perfetto's perfetto_trace.proto.
namespace trace {
constexpr uint32_t kPacket = 1;
}
namespace packet {
constexpr uint32_t kClockSnapshot = 6, kTimestamp = 8, kSequenceId = 10, kTrackEvent = 11, kClockId = 58,
                   kTrackDescriptor = 60;
}
namespace snapshot {
constexpr uint32_t kClocks = 1, kPrimaryClock = 2, kClockId = 1, kTimestamp = 2;
constexpr uint32_t kMonotonic = 3;
}  // namespace snapshot
namespace descriptor {
constexpr uint32_t kUuid = 1, kName = 2, kParentUuid = 5, kCounter = 8, kUnitName = 6;
}
namespace event {
constexpr uint32_t kAnnotations = 4, kType = 9, kTrackUuid = 11, kCategories = 22, kName = 23, kDoubleValue = 44,
                   kFlows = 47;
constexpr uint32_t kAnnotationText = 6, kAnnotationName = 10;
constexpr uint32_t kBegin = 1, kEnd = 2, kInstant = 3, kCounter = 4;
}  // namespace event

void describe(Message& fields, std::string_view category, std::string_view name,
              std::span<const TraceWriter::Annotation> annotations) {
  fields.add_string(event::kCategories, category.data(), category.size());
  fields.add_string(event::kName, valid_utf8(name));
  for (const TraceWriter::Annotation& annotation : annotations) {
    Message message(fields, event::kAnnotations);
    message.add_string(event::kAnnotationName, annotation.name.data(), annotation.name.size());
    message.add_string(event::kAnnotationText, annotation.value);
  }
}

}  // namespace

void TraceWriter::write_packet(auto fill) {
  packet_.clear();
  {
    Message whole(packet_);
    Message fields(whole, trace::kPacket);
    fields.add_uint32(packet::kSequenceId, 1);
    fill(fields);
  }
  out_.append(packet_);
}

void TraceWriter::write_event(Track track, Nanos time, uint32_t type, auto fill) {
  write_packet([&](Message& outer) {
    outer.add_uint64(packet::kTimestamp, std::max<Nanos>(time + shift_, 0));
    if (monotonic_) outer.add_uint32(packet::kClockId, snapshot::kMonotonic);
    Message fields(outer, packet::kTrackEvent);
    fields.add_uint32(event::kType, type);
    fields.add_uint64(event::kTrackUuid, track);
    fill(fields);
  });
}

TraceWriter::TraceWriter(Buffer& out, bool monotonic) : out_(out), monotonic_(monotonic) {
  if (!monotonic) return;
  write_packet([](Message& outer) {
    Message fields(outer, packet::kClockSnapshot);
    fields.add_uint32(snapshot::kPrimaryClock, snapshot::kMonotonic);
    Message clock(fields, snapshot::kClocks);
    clock.add_uint32(snapshot::kClockId, snapshot::kMonotonic);
    clock.add_uint64(snapshot::kTimestamp, 0);
  });
}

TraceWriter::Track TraceWriter::add_counter_track(Track parent, std::string_view name, std::string_view unit) {
  write_packet([&](Message& outer) {
    Message fields(outer, packet::kTrackDescriptor);
    fields.add_uint64(descriptor::kUuid, ++last_track_);
    fields.add_string(descriptor::kName, valid_utf8(name));
    if (parent != kTop) fields.add_uint64(descriptor::kParentUuid, parent);
    if (!unit.empty())
      Message(fields, descriptor::kCounter).add_string(descriptor::kUnitName, unit.data(), unit.size());
  });
  return last_track_;
}

void TraceWriter::slice(Track track, Nanos start, Nanos end, std::string_view category, std::string_view name,
                        std::span<const Annotation> annotations) {
  begin(track, start, category, name, annotations);
  this->end(track, end);
}

void TraceWriter::begin(Track track, Nanos time, std::string_view category, std::string_view name,
                        std::span<const Annotation> annotations, std::span<const uint64_t> flows) {
  write_event(track, time, event::kBegin, [&](Message& fields) {
    describe(fields, category, name, annotations);
    for (const uint64_t flow : flows) fields.add_fixed64(event::kFlows, flow);
  });
}

void TraceWriter::end(Track track, Nanos time) {
  write_event(track, time, event::kEnd, [](Message&) {});
}

void TraceWriter::instant(Track track, Nanos time, std::string_view category, std::string_view name,
                          std::span<const Annotation> annotations) {
  write_event(track, time, event::kInstant, [&](Message& fields) { describe(fields, category, name, annotations); });
}

void TraceWriter::count(Track track, Nanos time, double value) {
  write_event(track, time, event::kCounter, [&](Message& fields) { fields.add_double(event::kDoubleValue, value); });
}

TrackRegistry::Track TrackRegistry::counter(Track parent, std::string name, std::string_view unit) {
  const auto [entry, added] = tracks_.try_emplace({parent, std::move(name)});
  if (added) entry->second = writer_.add_counter_track(parent, entry->first.second, unit);
  return entry->second;
}

TrackRegistry::Track TrackRegistry::non_overlapping_track(Track parent, std::string_view name, Nanos start, Nanos end) {
  auto& [busy, free] = stacks_[{parent, std::string(name)}];
  for (; !busy.empty() && busy.top().first <= start; busy.pop()) free.push(busy.top().second);
  if (free.empty()) free.push(writer_.add_track(parent, name));
  const Track track = free.top();
  free.pop();
  busy.emplace(end, track);
  return track;
}

}  // namespace rackgauge::perfetto
