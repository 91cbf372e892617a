// The tracks of a trace, made when they are first asked for.
#pragma once

#include <map>
#include <queue>

#include "view/perfetto/trace_writer.h"

namespace rackgauge::perfetto {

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
