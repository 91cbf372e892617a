// Lays a capture out as the tracks of a Perfetto trace.
#include <map>

#include "rgp/sqtt/commands.h"
#include "view/perfetto/exports.h"
#include "view/perfetto/tracks.h"
#include "view/text/rgp/json.h"

namespace rackgauge::rgp {
namespace {

using Track = TraceWriter::Track;

constexpr auto kQueueTypes = std::to_array<Named<uint8_t>>({{"universal", 1}, {"compute", 2}, {"DMA", 3}});
constexpr auto kQueueEvents = std::to_array<Named<uint32_t>>({{"submit", QueueEvent::kSubmit},
                                                              {"signal semaphore", QueueEvent::kSignal},
                                                              {"wait for semaphore", QueueEvent::kWait},
                                                              {"present", QueueEvent::kPresent}});

std::string_view track_name(Kind kind) {
  if (runs_waves(kind)) return "Dispatches and draws";
  if (kind == Kind::kBarrier) return "Barriers";
  return kind == Kind::kCommandBuffer ? "Command buffers" : "User markers";
}

class Layout {
 public:
  Layout(const Contents& contents, TraceWriter& writer, Track parent)
      : contents_(contents),
        base_(contents, Recovery(contents).ticks_per_s()),
        writer_(writer),
        tracks_(writer),
        gpu_(writer_.add_track(parent, contents.device && !contents.device->name.empty()
                                           ? fmt::format("GPU {}", contents.device->name)
                                           : "GPU")) {}

  void add_trace(const Trace& trace) {
    if (!start_) start_ = trace.start;
    std::vector<const Activity*> by_start;
    by_start.reserve(trace.activities.size());
    for (const Activity& activity : trace.activities) by_start.push_back(&activity);
    std::ranges::stable_sort(by_start, {}, &Activity::start);
    for (const Activity* activity : by_start) add_activity(*activity);
    for (const Lane& lane : trace.lanes) add_engine(trace, lane);

    const Lane& leader = trace.lanes.front();
    const std::vector<TimeMap::Point>& points = leader.map().points();
    for (size_t index = 1; leader.is_timed() && index < points.size(); ++index) {
      const auto& [cycle, ns] = points[index - 1];
      writer_.count(tracks_.counter(gpu_, "Shader clock", "MHz"), leader.map().at(cycle),
                    1000 * (points[index].cycle - cycle) / (points[index].ns - ns));
    }
  }

  void finish(const Timing& timing) {
    if (timing.fixed_clock && start_) {
      writer_.count(
          tracks_.counter(gpu_, fmt::format("Shader clock ({})", name_of(kClockSources, timing.fixed_clock->source)),
                          "MHz"),
          *start_, timing.fixed_clock->hz / 1e6);
    }
    add_queue_events();
    for (const Series& series : contents_.counters) {
      const Track track = writer_.add_counter_track(tracks_.group(gpu_, "Counters"), series.name, series.unit);
      for (size_t sample = 0; sample < series.size(); ++sample) {
        if (const auto value = series.value(sample))
          writer_.count(track, base_.of_gpu(series.gpu_ticks(sample)), *value);
      }
    }
  }

 private:
  void add_activity(const Activity& activity) {
    const Identity& identity = activity.identity;
    const Track queue =
        tracks_.group(gpu_, fmt::format("Queue on ME {} pipe {}", identity.queue / 4, identity.queue % 4));
    const Track track = tracks_.free_track(queue, track_name(identity.kind), activity.start, activity.end);
    const std::string_view category = name_of(kKinds, identity.kind);
    if (identity.kind == Kind::kUserInstant || !activity.duration()) {
      return writer_.instant(track, activity.start, category, activity.label());
    }
    std::vector<TraceWriter::Note> notes;
    if (runs_waves(identity.kind)) {
      notes.push_back({"waves", fmt::to_string(activity.waves)});
      if (identity.command != kNoCommand) notes.push_back({"command", std::string(command_name(identity.command))});
      if (identity.pipeline != 0) notes.push_back({"pipeline", hash_text(identity.pipeline)});
      if (activity.groups[0] != 0) notes.push_back({"groups", fmt::format("{}", fmt::join(activity.groups, "x"))});
    }
    if (!activity.complete) notes.push_back({"complete", "false"});
    writer_.slice(track, activity.start, activity.end, category, activity.label(), notes);
  }

  void add_engine(const Trace& trace, const Lane& lane) {
    const Stream& stream = contents_.streams[lane.segment().stream];
    const Track engine = tracks_.group(gpu_, fmt::format("Shader engine {:02}", stream.shader_engine));
    std::vector<std::pair<Nanos, int>> changes;
    for (const Wave& wave : lane.segment().waves) {
      const Location& where = wave.location;
      auto& [track, free_from] = slots_[{stream.shader_engine, where.key()}];
      if (track == TraceWriter::kTop) {
        const std::string_view unit = stream.generation == Generation::kGfx9 ? "CU" : "WGP";
        track = writer_.add_track(tracks_.group(engine, fmt::format("SA {} {} {:02}", where.array, unit, where.unit)),
                                  fmt::format("SIMD {} slot {:02}", where.simd, where.slot));
      }
      const Nanos start = std::max(lane.at(wave.begin), free_from);
      free_from = std::max(lane.at(wave.end), start);
      writer_.slice(track, start, free_from, "wave",
                    wave.mark == kNoMark ? "wave" : trace.activities[lane.activity_of(wave.mark)].label());
      changes.insert(changes.end(), {{start, 1}, {free_from, -1}});
    }
    std::ranges::sort(changes);
    const Track occupancy = tracks_.counter(engine, "Occupancy", "waves");
    if (changes.empty() || lane.at(0) < changes.front().first) writer_.count(occupancy, lane.at(0), 0);
    int resident = 0;
    for (size_t index = 0; index < changes.size(); ++index) {
      const auto [time, change] = changes[index];
      resident += change;
      if (index + 1 == changes.size() || changes[index + 1].first != time) writer_.count(occupancy, time, resident);
    }
    for (const Cycle cycle : lane.segment().losses) {
      writer_.instant(tracks_.group(engine, "Lost tokens"), lane.at(cycle), "loss", "tokens lost");
    }
  }

  void add_queue_events() {
    std::map<uint64_t, uint8_t> types;
    for (const Queue& queue : contents_.queues) types[queue.id] = queue.type;
    std::vector<QueueEvent> events = contents_.queue_events;
    std::ranges::stable_sort(events, {}, &QueueEvent::gpu_begin);
    for (const QueueEvent& event : events) {
      const Track queue =
          tracks_.group(gpu_, fmt::format("API queue {} ({})", event.queue, name_of(kQueueTypes, types[event.queue])));
      const std::string_view name = name_of(kQueueEvents, event.kind);
      if (const std::optional<Nanos> called = base_.of_cpu(event.cpu_ticks); called && event.cpu_ticks != 0) {
        writer_.instant(tracks_.group(queue, "Called by the CPU"), *called, "queue-call", name);
      }
      if (event.gpu_begin == 0) continue;
      const Nanos start = base_.of_gpu(event.gpu_begin);
      const Nanos end = event.kind == QueueEvent::kSubmit ? std::max(start, base_.of_gpu(event.gpu_end)) : start;
      const Track track = tracks_.free_track(queue, "Run by the GPU", start, end);
      const std::array notes = {TraceWriter::Note{"frame", fmt::to_string(event.frame)}};
      end == start ? writer_.instant(track, start, "queue", name)
                   : writer_.slice(track, start, end, "queue", name, notes);
    }
  }

  const Contents& contents_;
  TimeBase base_;
  TraceWriter& writer_;
  Tracks tracks_;
  Track gpu_;
  std::optional<Nanos> start_;
  std::map<std::pair<unsigned, unsigned>, std::pair<Track, Nanos>> slots_;
};

}  // namespace

Analysis export_perfetto(const Contents& contents, AnalysisOptions options, Buffer& out) {
  TraceWriter writer(out, TimeBase(contents, Recovery(contents).ticks_per_s()).is_calibrated());
  return draw_capture(contents, std::move(options), writer, TraceWriter::kTop);
}

Analysis draw_capture(const Contents& contents, AnalysisOptions options, TraceWriter& writer, Track parent) {
  Layout layout(contents, writer, parent);
  options.keep_every_mark = true;
  options.keep_waves = true;
  options.on_trace = [&](const Trace& trace) { layout.add_trace(trace); };
  Analysis analysis = analyse(contents, options);
  layout.finish(analysis.timing);
  return analysis;
}

}  // namespace rackgauge::rgp
