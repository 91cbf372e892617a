// Perfetto's track events, in its protobuf format.
#pragma once

#include <map>
#include <queue>
#include <span>

#include "base/json/writer.h"
#include "base/time.h"

namespace rackgauge::perfetto {

class TraceWriter {
 public:
  using Track = uint64_t;
  static constexpr Track kTop = 0;

  struct Annotation {
    std::string_view name;
    std::string value;
  };

  // With `monotonic`, times are declared to be on the host's CLOCK_MONOTONIC.
  TraceWriter(Buffer& out, bool monotonic);

  // `shift` is added to the times of all later events. It and they must be within kNever, so that the sum fits.
  void set_shift(Nanos shift) { shift_ = shift; }

  Track add_track(Track parent, std::string_view name) { return add_counter_track(parent, name, {}); }
  Track add_counter_track(Track parent, std::string_view name, std::string_view unit);

  // The slices of a track must not overlap.
  void slice(Track track, Nanos start, Nanos end, std::string_view category, std::string_view name,
             std::span<const Annotation> annotations = {});
  // For slices that nest. A viewer draws an arrow between slices that share a flow id.
  void begin(Track track, Nanos time, std::string_view category, std::string_view name,
             std::span<const Annotation> annotations, std::span<const uint64_t> flows = {});
  void end(Track track, Nanos time);
  void instant(Track track, Nanos time, std::string_view category, std::string_view name,
               std::span<const Annotation> annotations = {});
  void count(Track track, Nanos time, double value);

 private:
  void write_packet(auto fill);
  void write_event(Track track, Nanos time, uint32_t type, auto fill);

  Buffer& out_;
  bool monotonic_;
  Nanos shift_ = 0;
  Track last_track_ = kTop;
  std::string packet_;
};

// Makes each track when it is first asked for.
class TrackRegistry {
 public:
  using Track = TraceWriter::Track;

  explicit TrackRegistry(TraceWriter& writer) : writer_(writer) {}

  Track counter(Track parent, std::string name, std::string_view unit);
  Track group(Track parent, std::string name) { return counter(parent, std::move(name), {}); }
  // A track of that name on which the slice overlaps no other. Slices must be asked for in the order of their starts.
  Track non_overlapping_track(Track parent, std::string_view name, Nanos start, Nanos end);

 private:
  using Key = std::pair<Track, std::string>;
  template <typename Value>
  using MinHeap = std::priority_queue<Value, std::vector<Value>, std::greater<>>;

  // Tracks of one name, as many as it takes for slices not to overlap.
  struct Stack {
    MinHeap<std::pair<Nanos, Track>> busy;
    MinHeap<Track> free;
  };

  TraceWriter& writer_;
  std::map<Key, Track> tracks_;
  std::map<Key, Stack> stacks_;
};

}  // namespace rackgauge::perfetto
