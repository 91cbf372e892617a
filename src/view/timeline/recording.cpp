// An agent's recording, as a counter track for each series.
#include <cmath>
#include <unordered_map>

#include "result/agent.h"
#include "result/saved_file.h"
#include "view/timeline/input.h"

namespace rackgauge::timeline {
namespace {

// By the host's name and boot id: the domain's place in the input, and its clock.
using DomainIndex = std::map<std::pair<std::string, std::string>, std::pair<size_t, TimelineClock>>;

// None if the sample has no time on that clock.
std::optional<Nanos> sample_time(const AgentSample& sample, const SourceSample& source, TimelineClock clock) {
  const Nanos monotonic = source.monotonic_ns > 0 ? source.monotonic_ns : sample.monotonic_ns;
  const Nanos time = clock == TimelineClock::kWall ? sample.unix_ns : monotonic;
  return time > 0 ? std::optional(std::min(time, kNever)) : std::nullopt;
}

// Writes a value only when it changes. A series that is zero throughout, as most are, gets no track.
class SeriesTracks {
 public:
  SeriesTracks(TraceWriter& writer, Track root) : writer_(writer), tracks_(writer), root_(root) {}

  void add(const std::string& source, const std::string& key, Nanos time, double value) {
    const auto [entry, is_new] = series_.try_emplace(key);
    Series& series = entry->second;
    if (is_new) series = {.is_counter = is_counter(key), .first_time = time};
    // A source that is stale repeats its last sample.
    if (!is_new && time <= series.time) return;
    if (!series.is_counter) {
      show(series, source, key, time, value);
    } else if (!is_new && value >= series.value) {
      show(series, source, key, series.time, (value - series.value) / to_seconds(time - series.time));
    }
    series.time = time;
    series.value = value;
  }

 private:
  struct Series {
    bool is_counter = false;
    Track track = TraceWriter::kTop;
    Nanos first_time = 0;
    Nanos time = 0;  // These two are the last sample's.
    double value = 0;
    double shown = 0;
  };

  void show(Series& series, const std::string& source, const std::string& key, Nanos time, double value) {
    if (value == series.shown) return;
    if (series.track == TraceWriter::kTop) {
      Track parent = tracks_.group(root_, source);
      if (metric_name(key) != key) parent = tracks_.group(parent, std::string(metric_name(key)));
      series.track = series.is_counter ? writer_.add_counter_track(parent, fmt::format("rate({})", key), "/s")
                                       : writer_.add_counter_track(parent, key, "value");
      if (time > series.first_time) writer_.count(series.track, series.first_time, 0);
    }
    writer_.count(series.track, time, series.shown = value);
  }

  TraceWriter& writer_;
  perfetto::TrackRegistry tracks_;
  Track root_;
  std::unordered_map<std::string, Series> series_;
};

void draw_recording(const SavedFile& file, const DomainIndex& index, TraceWriter& writer,
                    std::span<const TrackGroup> groups) {
  std::vector<SeriesTracks> tracks;
  for (const TrackGroup& group : groups) tracks.emplace_back(writer, group.root);
  // The first pass has already warned of damaged lines.
  std::ignore = file.for_each_line<AgentSample>([&](const AgentSample& sample) {
    const auto [domain, clock] = index.at({sample.host.name, sample.host.boot_id});
    writer.set_shift(groups[domain].shift);
    for (const SourceSample& source : sample.sources) {
      const std::optional<Nanos> time = sample_time(sample, source, clock);
      for (const auto& [key, value] : source.values) {
        if (time && !std::isnan(value)) tracks[domain].add(source.name, key, *time, value);
      }
    }
  });
}

}  // namespace

Input recording_input(const SavedFile& file) {
  Input input;
  DomainIndex index;
  const std::string warning = file.for_each_line<AgentSample>([&](const AgentSample& sample) {
    const HostInfo& host = sample.host;
    // Without a boot id, a restart could not be told from a monotonic clock that ran backwards.
    const bool needs_wall = sample.unix_ns > 0 && (sample.monotonic_ns <= 0 || host.boot_id.empty());
    const TimelineClock clock = needs_wall ? TimelineClock::kWall : TimelineClock::kMonotonic;
    const auto [entry, is_new] = index.try_emplace({host.name, host.boot_id}, input.domains.size(), clock);
    if (is_new) input.domains.push_back({host.name, host.boot_id, clock});
    ClockDomain& domain = input.domains[entry->second.first];
    if (sample.monotonic_ns > 0 && sample.unix_ns > 0)
      domain.snapshots.push_back({sample.monotonic_ns, sample.unix_ns});
    for (const SourceSample& source : sample.sources) {
      const std::optional<Nanos> time = sample_time(sample, source, domain.clock);
      if (time && !source.values.empty()) domain.cover(*time, *time);
    }
  });
  if (!warning.empty()) input.warnings.push_back(warning);
  // Even a recording without one sound line is listed.
  if (input.domains.empty()) input.domains.emplace_back();
  input.draw = [file, index](TraceWriter& writer, std::span<const TrackGroup> groups) {
    draw_recording(file, index, writer, groups);
  };
  return input;
}

}  // namespace rackgauge::timeline
