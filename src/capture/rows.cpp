#include "capture/rows.h"

#include "rgp/isa/functions.h"
#include "rgp/sqtt/commands.h"

namespace rackgauge::capture {
namespace {

constexpr auto kQueueTypes = std::to_array<Named<uint8_t>>({{"universal", 1}, {"compute", 2}, {"DMA", 3}});
constexpr auto kQueueEvents = std::to_array<Named<uint32_t>>({{"submit", rgp::QueueEvent::kSubmit},
                                                              {"signal semaphore", rgp::QueueEvent::kSignal},
                                                              {"wait for semaphore", rgp::QueueEvent::kWait},
                                                              {"present", rgp::QueueEvent::kPresent}});

static_assert(std::ranges::equal(kRgpEventKinds, rgp::kEventKinds, [](const auto& stored, const auto& decoded) {
  return stored.name == decoded.name && stored.value == static_cast<RgpEventKind>(decoded.value);
}));

void for_each_event_by_start(const rgp::Trace& trace, const Rows<RgpEvent>::Take& take) {
  std::vector<const rgp::Activity*> by_start;
  by_start.reserve(trace.activities.size());
  for (const rgp::Activity& activity : trace.activities) by_start.push_back(&activity);
  std::ranges::stable_sort(by_start, {}, &rgp::Activity::start);
  RgpEvent row;
  for (const rgp::Activity* activity : by_start) {
    fill_event(row, *activity);
    take(row);
  }
}

void for_each_clock_sample(const rgp::EngineTrace& engine, const Rows<RgpSample>::Take& take) {
  const std::vector<rgp::TimeMap::Point>& points = engine.map().points();
  for (size_t index = 1; engine.is_timed() && index < points.size(); ++index) {
    const auto& [cycle, ns] = points[index - 1];
    take({engine.map().at(cycle), 1000 * (points[index].cycle - cycle) / (points[index].ns - ns)});
  }
}

void for_each_followed_wave(const rgp::EngineTrace& engine, const Rows<RgpWaveInstructions>::Take& take) {
  for (const rgp::WaveInstructions& wave : engine.segment().instructions) {
    const auto instructions = [&](const Rows<RgpInstruction>::Take& take_instruction) {
      for (const auto& [line, start, duration, stall] : wave.slices)
        take_instruction(
            {line->text, line->address, engine.at(start), engine.at(start + duration), start, duration, stall});
    };
    const auto [array, unit, simd, slot] = wave.location;
    take({array, unit, simd, slot, Rows<RgpInstruction>(instructions)});
  }
}

}  // namespace

std::string hash_text(uint64_t hash) { return hash == 0 ? "" : fmt::format("{:#018x}", hash); }

void fill_event(RgpEvent& row, const rgp::Activity& activity) {
  activity.name.empty() ? row.name.assign(activity.label()) : row.name.assign(activity.name);
  row.start_ns = activity.start;
  row.duration_ns = activity.duration();
  row.complete = activity.complete;
  row.queue = activity.id.queue;
  row.kind = static_cast<RgpEventKind>(activity.id.kind);
  if (!runs_waves(activity.id.kind)) return row.launch.reset();
  RgpLaunch& launch = row.launch ? *row.launch : row.launch.emplace();
  launch.command = rgp::command_name(activity.id.list, activity.id.command);
  launch.pipeline = hash_text(activity.id.pipeline);
  launch.waves = activity.waves;
  launch.groups.assign(activity.groups.begin(), activity.groups.end());
  if (activity.groups == decltype(activity.groups){}) launch.groups.clear();
}

RgpTiming timing_row(const rgp::Timing& timing) {
  RgpTiming row{std::string(name_of(rgp::kTimeOrigins, timing.origin)), timing.placement_assumed};
  if (timing.fixed_clock) row.fixed_clock = {timing.fixed_clock->hz, timing.fixed_clock->source};
  return row;
}

RgpClockChoices clock_rows(const rgp::ClockChoices& clocks) {
  return {{clocks.shader.hz, clocks.shader.source}, {clocks.memory.hz, clocks.memory.source}};
}

EventDecoder::EventDecoder(const rgp::Contents& contents, rgp::AnalysisOptions options)
    : contents_(contents),
      options_(std::move(options)),
      time_base_(contents, rgp::ClockRecovery(contents).ticks_per_s()) {
  if (contents.device) events_.device = contents.device->name;
  events_.is_on_host_clock = time_base_.is_calibrated();
  events_.traces = Rows<RgpTrace>([this](const Rows<RgpTrace>::Take& take) {
    decode(true, [&](const rgp::Trace& trace) { take(trace_rows(trace)); });
  });
  events_.queue_events = Rows<RgpQueueEvent>([this](const auto& take) { for_each_queue_event(take); });
  events_.counters = Rows<RgpCounterSamples>([this](const auto& take) { for_each_counter(take); });
}

void EventDecoder::decode(bool keep_waves, const std::function<void(const rgp::Trace&)>& on_trace) {
  uint64_t dispatches = 0;
  trace_number_ = 0;
  rgp::AnalysisOptions options = options_;
  options.keep_every_event = true;
  options.keep_waves = keep_waves;
  options.on_trace = [&](const rgp::Trace& trace) {
    dispatch_numbers_.clear();
    for (size_t index = 0; keep_waves && index < trace.activities.size(); ++index)
      dispatch_numbers_.push_back(runs_waves(trace.activities[index].id.kind) ? dispatches++ : dispatches);
    on_trace(trace);
    ++trace_number_;
  };
  analysis_ = analyse(contents_, options);
  events_.timing = timing_row(analysis_.timing);
}

void EventDecoder::for_each_dispatch(const Rows<RgpEvent>::Take& take) {
  RgpEvent row;
  decode(false, [&](const rgp::Trace& trace) {
    for (const rgp::Activity& activity : trace.activities) {
      if (!runs_waves(activity.id.kind)) continue;
      fill_event(row, activity);
      take(row);
    }
  });
}

void EventDecoder::for_each_wave(const Rows<RgpWave>::Take& take) {
  decode(true, [&](const rgp::Trace& trace) {
    for (const rgp::EngineTrace& engine : trace.engines) for_each_wave(trace, engine, take);
  });
}

void EventDecoder::for_each_wave(const rgp::Trace& trace, const rgp::EngineTrace& engine,
                                 const Rows<RgpWave>::Take& take) const {
  RgpWave row{.trace = trace_number_, .shader_engine = contents_.streams[engine.segment().stream].shader_engine};
  uint32_t named_event = rgp::kNoEvent;  // Waves come in runs of one dispatch, which is named once.
  for (const rgp::Wave& wave : engine.segment().waves) {
    if (std::exchange(named_event, wave.event) != wave.event) {
      const bool is_known = wave.event != rgp::kNoEvent;
      row.name = is_known ? trace.activities[engine.activity_index(wave.event)].label() : "";
      row.dispatch = is_known ? std::optional(dispatch_numbers_[engine.activity_index(wave.event)]) : std::nullopt;
    }
    row.start_ns = engine.at(wave.begin);
    row.duration_ns = std::max<Nanos>(engine.at(wave.end) - row.start_ns, 0);
    row.complete = wave.complete;
    row.shader_array = wave.location.array;
    row.unit = wave.location.unit;
    row.simd = wave.location.simd;
    row.slot = wave.location.slot;
    row.start_cycle = wave.begin;
    row.end_cycle = wave.end;
    take(row);
  }
}

RgpTrace EventDecoder::trace_rows(const rgp::Trace& trace) const {
  const auto engines = [this, &trace](const Rows<RgpEngineTrace>::Take& take) {
    for (const rgp::EngineTrace& engine : trace.engines) {
      const rgp::Stream& stream = contents_.streams[engine.segment().stream];
      RgpEngineTrace row{stream.shader_engine, stream.generation == rgp::Generation::kGfx9 ? "CU" : "WGP", engine.at(0),
                         Rows<RgpWave>([&](const auto& take_wave) { for_each_wave(trace, engine, take_wave); })};
      for (const rgp::Cycle cycle : engine.segment().losses) row.token_losses.push_back(engine.at(cycle));
      row.followed_waves =
          Rows<RgpWaveInstructions>([&](const auto& take_wave) { for_each_followed_wave(engine, take_wave); });
      take(row);
    }
  };
  return {trace.start, Rows<RgpEvent>([&trace](const auto& take) { for_each_event_by_start(trace, take); }),
          Rows<RgpEngineTrace>(engines),
          Rows<RgpSample>([&trace](const auto& take) { for_each_clock_sample(trace.engines.front(), take); })};
}

void EventDecoder::for_each_queue_event(const Rows<RgpQueueEvent>::Take& take) const {
  std::map<uint64_t, uint8_t> types;
  for (const rgp::Queue& queue : contents_.queues) types[queue.id] = queue.type;
  std::vector<rgp::QueueEvent> events = contents_.queue_events;
  std::ranges::stable_sort(events, {}, &rgp::QueueEvent::gpu_begin);
  for (const rgp::QueueEvent& event : events) {
    RgpQueueEvent row{name_of(kQueueEvents, event.type), event.queue, name_of(kQueueTypes, types[event.queue]),
                      event.frame};
    if (event.cpu_ticks != 0) row.cpu_time = time_base_.from_cpu_ticks(event.cpu_ticks);
    if (event.gpu_begin != 0) row.gpu_start = row.gpu_end = time_base_.from_gpu_ticks(event.gpu_begin);
    if (event.type == rgp::QueueEvent::kSubmit)
      row.gpu_end = std::max(row.gpu_end, time_base_.from_gpu_ticks(event.gpu_end));
    take(row);
  }
}

void EventDecoder::for_each_counter(const Rows<RgpCounterSamples>::Take& take) const {
  for (const rgp::SpmCounter& counter : contents_.counters) {
    const auto samples = [&](const Rows<RgpSample>::Take& take_sample) {
      for (size_t sample = 0; sample < counter.size(); ++sample) {
        if (const std::optional<double> value = counter.value(sample))
          take_sample({time_base_.from_gpu_ticks(counter.gpu_ticks(sample)), *value});
      }
    };
    take({counter.name, counter.unit, Rows<RgpSample>(samples)});
  }
}

}  // namespace rackgauge::capture
