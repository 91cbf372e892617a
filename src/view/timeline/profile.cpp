// The result of profile: a track for each thread, which says when it ran and where it waited.
#include "result/profile.h"

#include <ranges>

#include "base/safe_text.h"
#include "base/units.h"
#include "result/saved_file.h"
#include "view/timeline/input.h"

namespace rackgauge::timeline {
namespace {

std::string frame_name(const ProfileResult& profile, uint32_t frame) {
  return fmt::format("{:.120}", terminal_text(profile.functions[frame].name));
}

struct WaitSite {
  std::string function;
  std::string stack;
};

// Every wait ends in the scheduler, so its place is the last frame outside the kernel; or a kernel thread's last one
// outside the scheduler.
WaitSite site_of(const ProfileResult& profile, const ProfileResult::Stack& stack) {
  constexpr size_t kMostCallers = 8;
  const auto leaf_first = stack.frames | std::views::reverse;
  auto place =
      std::ranges::find(leaf_first, FrameKind::kUser, [&](uint32_t frame) { return profile.functions[frame].kind; });
  if (place == leaf_first.end()) {
    place = std::ranges::find_if(leaf_first, [&](uint32_t frame) {
      const ProfileResult::Function& function = profile.functions[frame];
      return function.kind == FrameKind::kKernel && function.name.find("sched") == std::string::npos;
    });
  }
  WaitSite site;
  for (const uint32_t frame : std::ranges::subrange(place, leaf_first.end()) | std::views::take(kMostCallers)) {
    if (site.stack.empty()) site.function = frame_name(profile, frame);
    site.stack.append(site.stack.empty() ? "" : " < ").append(frame_name(profile, frame));
  }
  return site;
}

class ThreadTracks {
 public:
  ThreadTracks(const ProfileResult& profile, Nanos origin, TraceWriter& writer)
      : profile_(profile), origin_(origin), writer_(writer), sites_(profile.stacks.size()) {}

  void draw(Track root) {
    std::map<int, std::string> process_names;
    for (const ProfileResult::Thread& thread : profile_.threads) {
      if (thread.tid == thread.pid) process_names[thread.pid] = ' ' + terminal_text(thread.name);
    }
    perfetto::TrackRegistry tracks(writer_);
    for (const ProfileResult::Thread& thread : profile_.threads) {
      if (thread.slices.empty()) continue;
      const Track process = tracks.group(root, fmt::format("Process {}{}", thread.pid, process_names[thread.pid]));
      draw_thread(thread, writer_.add_track(process, fmt::format("{} {}", terminal_text(thread.name), thread.tid)));
    }
  }

 private:
  void draw_thread(const ProfileResult::Thread& thread, Track track) {
    Nanos free_from = -kNever;
    for (const ProfileResult::Slice& slice : thread.slices) {
      const Nanos start = saturating_add(origin_, slice.start_ns);
      const Nanos end = saturating_add(start, slice.length_ns);
      // Only a damaged file has slices that overlap, and a track cannot hold them.
      if (start < free_from || end <= start) continue;
      free_from = end;
      std::string name = slice.state == ThreadState::kRunnable ? "waiting for a CPU"
                                                               : std::string(name_of(kThreadStates, slice.state));
      std::vector<TraceWriter::Annotation> annotations;
      if (slice.state == ThreadState::kRunning && slice.cpu) name += fmt::format(" on CPU {}", *slice.cpu);
      if (slice.stack) {
        std::optional<WaitSite>& site = sites_[*slice.stack];
        if (!site) site = site_of(profile_, profile_.stacks[*slice.stack]);
        if (!site->stack.empty()) {
          name += " in " + site->function;
          annotations.push_back({"stack", site->stack});
        }
      }
      writer_.slice(track, start, end, name_of(kThreadStates, slice.state), name, annotations);
    }
  }

  const ProfileResult& profile_;
  Nanos origin_;
  TraceWriter& writer_;
  std::vector<std::optional<WaitSite>> sites_;  // For each stack.
};

}  // namespace

Input profile_input(const SavedFile& file, const std::shared_ptr<const ProfileResult>& profile) {
  ClockDomain domain{profile->host.name, profile->host.boot_id};
  const Nanos monotonic = saturating_add(0, profile->start_monotonic_ns);
  const Nanos wall = saturating_add(0, profile->start_unix_ns);
  domain.clock = monotonic > 0 ? TimelineClock::kMonotonic : wall > 0 ? TimelineClock::kWall : TimelineClock::kOwn;
  if (monotonic > 0 && wall > 0) domain.snapshots.push_back({monotonic, wall});
  if (domain.clock == TimelineClock::kOwn) domain.clock_note = "the result does not record when it was measured";
  const Nanos origin = monotonic > 0 ? monotonic : std::max<Nanos>(wall, 0);
  const Nanos end = saturating_add(origin, profile->window.value_or(0));
  if (end > origin) domain.cover(origin, end);
  bool has_slices = false;
  for (const ProfileResult::Thread& thread : profile->threads) {
    for (const ProfileResult::Slice& slice : thread.slices) {
      const Nanos start = saturating_add(origin, slice.start_ns);
      domain.cover(start, saturating_add(start, std::max<Nanos>(slice.length_ns, 0)));
      has_slices = true;
    }
  }

  Input input{{domain}};
  if (!has_slices && end > origin)
    input.warnings.push_back(fmt::format("'{}' has no slices of threads, so only its window is drawn", file.name()));
  if (profile->slice_floor_ns > 0) {
    input.warnings.push_back(fmt::format("'{}' kept only the slices that are longer than {}", file.name(),
                                         format_time(profile->slice_floor_ns)));
  }
  input.draw = [profile, origin, end](TraceWriter& writer, std::span<const TrackGroup> groups) {
    std::string name = "profile";
    if (profile->program) {
      for (const std::string& word : profile->program->words) name += ' ' + terminal_text(word);
    }
    if (end > origin) writer.slice(writer.add_track(groups.front().root, "Profiled"), origin, end, "profile", name);
    ThreadTracks(*profile, origin, writer).draw(groups.front().root);
  };
  return input;
}

}  // namespace rackgauge::timeline
