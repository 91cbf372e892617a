#include "view/perfetto/tracks.h"

namespace rackgauge::perfetto {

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
