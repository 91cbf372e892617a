// An agent's recording, as a counter track for each series.
#include <cmath>
#include <unordered_map>

#include "result/saved_recording.h"
#include "view/timeline/input.h"

namespace rackgauge::timeline {
namespace {

// Gives each sample its domain: one for each period of each boot, numbered in the order in which they begin.
class DomainFinder {
 public:
  struct Found {
    size_t domain = 0;
    TimelineClock clock = TimelineClock::kMonotonic;
    bool follows_gap = false;  // Within that domain.
  };

  Found find(const AgentSample& sample) {
    const HostInfo& host = sample.host;
    const auto [entry, is_new] = boots_.try_emplace({host.name, host.boot_id});
    auto& [splitter, found] = entry->second;
    // Without a boot id, a restart could not be told from a monotonic clock that ran backwards.
    if (is_new && sample.unix_ns > 0 && (sample.monotonic_ns <= 0 || host.boot_id.empty()))
      found.clock = TimelineClock::kWall;
    const PeriodSplitter::Break before =
        splitter.add(sample, found.clock == TimelineClock::kWall ? sample.unix_ns : sample.monotonic_ns);
    if (is_new || before == PeriodSplitter::Break::kPeriod) found.domain = domains_++;
    found.follows_gap = before == PeriodSplitter::Break::kGap;
    return found;
  }

 private:
  std::map<std::pair<std::string, std::string>, std::pair<PeriodSplitter, Found>> boots_;
  size_t domains_ = 0;
};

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
    const bool starts_run = is_new || std::exchange(series.has_paused, false);
    if (!series.is_counter) {
      show(series, source, key, time, value);
    } else if (!starts_run && value >= series.value) {
      show(series, source, key, series.time, (value - series.value) / to_seconds(time - series.time));
    }
    series.interval = starts_run ? 0 : time - series.time;
    series.time = time;
    series.value = value;
  }

  // A viewer draws a counter's last value on to its next, so each falls to 0 where the samples stop. A rate has ended
  // by then, and a gauge holds until its next reading was due.
  void pause() {
    for (auto& [key, series] : series_) {
      if (!series.has_paused && series.shown != 0 && (series.is_counter || series.interval > 0))
        writer_.count(series.track, saturating_add(series.time, series.is_counter ? 0 : series.interval),
                      series.shown = 0);
      series.has_paused = true;
    }
  }

 private:
  struct Series {
    bool is_counter = false;
    bool has_paused = false;
    Track track = TraceWriter::kTop;
    Nanos first_time = 0;
    Nanos interval = 0;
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

void draw_recording(const SavedRecording& recording, TraceWriter& writer, std::span<const TrackGroup> groups) {
  std::vector<SeriesTracks> tracks;
  for (const TrackGroup& group : groups) tracks.emplace_back(writer, group.root);
  DomainFinder finder;
  // The first pass has already warned of damaged lines.
  std::ignore = recording.for_each_sample([&](const AgentSample& sample, const SavedRecording::Piece&) {
    const auto [domain, clock, follows_gap] = finder.find(sample);
    if (domain >= groups.size()) return;
    writer.set_shift(groups[domain].shift);
    if (follows_gap) tracks[domain].pause();
    for (const SourceSample& source : sample.sources) {
      const std::optional<Nanos> time = sample_time(sample, source, clock);
      for (const auto& [key, value] : source.values) {
        if (time && !std::isnan(value)) tracks[domain].add(source.name, key, *time, value);
      }
    }
  });
  for (size_t domain = 0; domain + 1 < groups.size(); ++domain) {
    writer.set_shift(groups[domain].shift);
    tracks[domain].pause();
  }
}

// The two clocks keep their distance until the wall clock is set, so the ends of each such stretch say all.
void add_snapshot(std::vector<ClockDomain::Snapshot>& snapshots, ClockDomain::Snapshot next) {
  const auto is_like_next = [&](const ClockDomain::Snapshot& other) {
    return std::abs(saturating_add(next.wall - next.monotonic, other.monotonic - other.wall)) < kMillisecond;
  };
  if (snapshots.size() >= 2 && std::all_of(snapshots.end() - 2, snapshots.end(), is_like_next)) snapshots.pop_back();
  snapshots.push_back(next);
}

}  // namespace

Input recording_input(const SavedRecording& recording) {
  Input input;
  DomainFinder finder;
  std::vector<TimeSpan> dates;
  input.warnings = recording.for_each_sample([&](const AgentSample& sample, const SavedRecording::Piece& piece) {
    const DomainFinder::Found found = finder.find(sample);
    if (found.domain == input.domains.size()) {
      input.domains.push_back({sample.host.name, sample.host.boot_id, found.clock});
      dates.emplace_back();
    }
    ClockDomain& domain = input.domains[found.domain];
    if (domain.pieces.empty() || domain.pieces.back() != piece.index) {
      domain.pieces.push_back(piece.index);
      domain.file = piece.file.name();
    }
    if (sample.unix_ns > 0) dates[found.domain].cover(std::min(sample.unix_ns, kNever));
    if (sample.monotonic_ns > 0 && sample.unix_ns > 0)
      add_snapshot(domain.snapshots, {sample.monotonic_ns, sample.unix_ns});
    for (const SourceSample& source : sample.sources) {
      const std::optional<Nanos> time = sample_time(sample, source, domain.clock);
      if (time && !source.values.empty()) domain.cover(*time, *time);
    }
  });
  for (size_t index = 0; index < dates.size(); ++index) {
    if (dates.size() > 1 && !dates[index].is_empty()) input.domains[index].dates = dates[index].text();
  }
  // Even a recording without one sound line is listed.
  if (input.domains.empty()) {
    const SavedRecording::Piece& piece = recording.pieces.front();
    input.domains.push_back({.file = piece.file.name(), .pieces = {piece.index}});
  }
  for (ClockDomain& domain : input.domains) domain.kind = AgentSample::kName;
  input.draw = [recording](TraceWriter& writer, std::span<const TrackGroup> groups) {
    draw_recording(recording, writer, groups);
  };
  return input;
}

}  // namespace rackgauge::timeline
