#include "view/perfetto/capture.h"

namespace rackgauge::perfetto {
namespace {

using Track = TraceWriter::Track;

std::string_view track_name(const RgpEvent& event) {
  if (event.launch) return "Dispatches and draws";
  if (event.kind == RgpEventKind::kBarrier) return "Barriers";
  return event.kind == RgpEventKind::kCommandBuffer ? "Command buffers" : "User markers";
}

class CaptureTracks {
 public:
  CaptureTracks(TraceWriter& writer, Track gpu) : writer_(writer), tracks_(writer), gpu_(gpu) {}

  void add(const RgpEvents& capture) {
    std::optional<Nanos> start;
    capture.traces.for_each([&](const RgpTrace& trace) {
      if (!start) start = trace.start;
      trace.events.for_each([&](const RgpEvent& event) { add_event(event); });
      trace.engines.for_each([&](const RgpEngineTrace& engine) { add_engine(engine); });
      trace.shader_mhz.for_each([&](const RgpSample& sample) {
        writer_.count(tracks_.counter(gpu_, "Shader clock", "MHz"), sample.time, sample.value);
      });
    });
    if (const auto [hz, source] = capture.timing.fixed_clock.value_or(RgpClockChoice()); hz && source && start) {
      const std::string name = fmt::format("Shader clock ({})", name_of(rgp::kClockSources, *source));
      writer_.count(tracks_.counter(gpu_, name, "MHz"), *start, *hz / 1e6);
    }
    capture.queue_events.for_each([&](const RgpQueueEvent& event) { add_queue_event(event); });
    capture.counters.for_each([&](const RgpCounterSamples& counter) {
      const Track track = writer_.add_counter_track(tracks_.group(gpu_, "Counters"), counter.name, counter.unit);
      counter.samples.for_each([&](const RgpSample& sample) { writer_.count(track, sample.time, sample.value); });
    });
  }

 private:
  struct WaveSlot {
    Track track = TraceWriter::kTop;
    Nanos free_from = 0;
  };

  void add_event(const RgpEvent& event) {
    const Nanos start = event.start_ns.value_or(0);
    const Nanos end = start + event.duration_ns.value_or(0);
    const Track queue = tracks_.group(gpu_, fmt::format("Queue on ME {} pipe {}", event.queue / 4, event.queue % 4));
    const Track track = tracks_.non_overlapping_track(queue, track_name(event), start, end);
    const std::string_view category = name_of(kRgpEventKinds, event.kind);
    if (event.kind == RgpEventKind::kUserInstant || !event.duration_ns)
      return writer_.instant(track, start, category, event.name);
    std::vector<TraceWriter::Annotation> annotations;
    if (const std::optional<RgpLaunch>& launch = event.launch) {
      if (launch->waves) annotations.push_back({"waves", fmt::to_string(*launch->waves)});
      if (!launch->command.empty()) annotations.push_back({"command", launch->command});
      if (!launch->pipeline.empty()) annotations.push_back({"pipeline", launch->pipeline});
      if (!launch->groups.empty() && launch->groups.front() != 0)
        annotations.push_back({"groups", fmt::format("{}", fmt::join(launch->groups, "x"))});
    }
    if (!event.complete) annotations.push_back({"complete", "false"});
    writer_.slice(track, start, end, category, event.name, annotations);
  }

  WaveSlot& slot_track(Track parent, const RgpEngineTrace& engine, const auto& wave, std::string_view suffix) {
    WaveSlot& slot = slots_[{engine.shader_engine,
                             wave.shader_array << 24 | wave.unit << 16 | wave.simd << 8 | wave.slot, suffix.empty()}];
    if (slot.track == TraceWriter::kTop) {
      const std::string unit = fmt::format("SA {} {} {:02}", wave.shader_array, engine.unit_name, wave.unit);
      slot.track = writer_.add_track(tracks_.group(parent, unit),
                                     fmt::format("SIMD {} slot {:02}{}", wave.simd, wave.slot, suffix));
    }
    return slot;
  }

  // An instruction may still hold its unit when the next issues, and is then cut short. A cycle is less than Perfetto's
  // nanosecond, so the annotations have the exact times.
  void add_instructions(WaveSlot& slot, const Rows<RgpInstruction>& instructions) {
    std::optional<Nanos> open_until;
    const auto close = [&](Nanos by) {
      if (open_until) writer_.end(slot.track, slot.free_from = std::clamp(*open_until, slot.free_from, by));
    };
    instructions.for_each([&](const RgpInstruction& instruction) {
      const Nanos start = std::max(instruction.start_ns, slot.free_from);
      close(start);
      const auto annotations =
          std::to_array<TraceWriter::Annotation>({{"address", fmt::format("{:#x}", instruction.address)},
                                                  {"start_cycle", fmt::to_string(instruction.start_cycle)},
                                                  {"latency_cycles", fmt::to_string(instruction.latency_cycles)},
                                                  {"stall_cycles", fmt::to_string(instruction.stall_cycles)}});
      writer_.begin(slot.track, slot.free_from = start, "instruction", instruction.text, annotations);
      open_until = instruction.end_ns;
    });
    close(std::numeric_limits<Nanos>::max());
  }

  void add_engine(const RgpEngineTrace& engine) {
    const Track parent = tracks_.group(gpu_, fmt::format("Shader engine {:02}", engine.shader_engine));
    std::vector<std::pair<Nanos, int>> changes;  // Of the number of resident waves.
    engine.waves.for_each([&](const RgpWave& wave) {
      auto& [track, free_from] = slot_track(parent, engine, wave, "");
      const Nanos start = std::max(wave.start_ns, free_from);
      free_from = std::max(wave.start_ns + wave.duration_ns, start);
      writer_.slice(track, start, free_from, "wave", wave.dispatch ? std::string_view(wave.name) : "wave");
      changes.insert(changes.end(), {{start, 1}, {free_from, -1}});
    });
    engine.followed_waves.for_each([&](const RgpWaveInstructions& wave) {
      add_instructions(slot_track(parent, engine, wave, " instructions"), wave.instructions);
    });
    std::ranges::sort(changes);
    const Track occupancy = tracks_.counter(parent, "Occupancy", "waves");
    if (changes.empty() || engine.start < changes.front().first) writer_.count(occupancy, engine.start, 0);
    int resident = 0;
    for (size_t index = 0; index < changes.size(); ++index) {
      const auto [time, change] = changes[index];
      resident += change;
      if (index + 1 == changes.size() || changes[index + 1].first != time) writer_.count(occupancy, time, resident);
    }
    for (const Nanos time : engine.token_losses)
      writer_.instant(tracks_.group(parent, "Lost tokens"), time, "loss", "tokens lost");
  }

  void add_queue_event(const RgpQueueEvent& event) {
    const Track queue = tracks_.group(gpu_, fmt::format("API queue {} ({})", event.queue, event.queue_type));
    if (event.cpu_time)
      writer_.instant(tracks_.group(queue, "Called by the CPU"), *event.cpu_time, "queue-call", event.name);
    if (!event.gpu_start) return;
    const Nanos start = *event.gpu_start;
    const Track track = tracks_.non_overlapping_track(queue, "Run by the GPU", start, event.gpu_end);
    const std::array annotations = {TraceWriter::Annotation{"frame", fmt::to_string(event.frame)}};
    event.gpu_end == start ? writer_.instant(track, start, "queue", event.name)
                           : writer_.slice(track, start, event.gpu_end, "queue", event.name, annotations);
  }

  TraceWriter& writer_;
  TrackRegistry tracks_;
  Track gpu_;
  // By shader engine, place within it, and whether it shows waves or their instructions.
  std::map<std::tuple<unsigned, unsigned, bool>, WaveSlot> slots_;
};

}  // namespace

void draw_capture(const RgpEvents& capture, TraceWriter& writer, Track parent) {
  CaptureTracks(writer, writer.add_track(parent, capture.device.empty() ? "GPU" : "GPU " + capture.device))
      .add(capture);
}

}  // namespace rackgauge::perfetto
