// The inputs of `timeline`. Each is looked through once, to learn its clock and its extent, and is drawn once the
// inputs have been aligned.
#pragma once

#include "result/timeline.h"
#include "view/perfetto/trace_writer.h"

namespace rackgauge {
class SavedFile;
struct BenchResult;
struct ProfileResult;
struct SavedRecording;
struct StatResult;
}  // namespace rackgauge

namespace rackgauge::timeline {

using perfetto::TraceWriter;
using Track = TraceWriter::Track;

// A file may hold any time. The sum stays within kNever, so it can be negated, or added to another such time.
inline Nanos saturating_add(Nanos one, Nanos other) {
  const auto bounded = [](Nanos time) { return std::clamp(time, -kNever, kNever); };
  return bounded(bounded(one) + bounded(other));
}

// What one input holds on one clock. A recording has a domain for each boot and period, and any other input has one.
struct ClockDomain {
  // Both clocks of a host at one moment.
  struct Snapshot {
    Nanos monotonic;
    Nanos wall;
  };

  void cover(Nanos start, Nanos end) {
    first = std::min(first, start);
    last = std::max(last, end);
  }
  bool is_empty() const { return last < first; }

  std::string host;
  std::string boot_id;
  TimelineClock clock = TimelineClock::kOwn;
  bool is_calibrated = false;  // Its own clock is the CLOCK_MONOTONIC of a boot that it does not name.
  std::string clock_note;      // Why it cannot be aligned; or, if it can, what is assumed about its times.
  std::vector<Snapshot> snapshots;
  Nanos first = kNever;
  Nanos last = -kNever;
  std::string file;
  std::string kind;
  std::string dates;           // Of a period of a recording that has several.
  std::vector<size_t> pieces;  // Of a recording: the files that its samples are from, by their place among all.
};

// Where a domain is drawn: below which track, and moved by how much.
struct TrackGroup {
  Track root;
  Nanos shift;
};

struct Input {
  std::vector<ClockDomain> domains;
  std::vector<std::string> warnings;
  // It gets a group for each domain. The writer's shift is already that of the first.
  std::function<void(TraceWriter&, std::span<const TrackGroup>)> draw;
};

Input bench_input(const BenchResult& result);
Input stat_input(const StatResult& result);
Input profile_input(const SavedFile& file, const std::shared_ptr<const ProfileResult>& profile);
// A recording may be too long to hold, so it is read again when it is drawn.
Input recording_input(const SavedRecording& recording);
Input pytorch_input(const SavedFile& file);

}  // namespace rackgauge::timeline
