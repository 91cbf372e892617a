// An RGP capture, with the tracks that `rgp export` gives it.
#include "base/safe_text.h"
#include "view/perfetto/exports.h"
#include "view/timeline/readers.h"

namespace rackgauge::timeline {
namespace {

void cover_events(Part& part, const rgp::Contents& contents) {
  const rgp::TimeBase base(contents, rgp::Recovery(contents).ticks_per_s());
  const auto cover = [&](Nanos time) { part.cover(time, time); };
  for (const rgp::QueueEvent& event : contents.queue_events) {
    if (const std::optional<Nanos> called = base.of_cpu(event.cpu_ticks); called && event.cpu_ticks != 0)
      cover(*called);
    if (event.gpu_begin == 0) continue;
    const Nanos start = base.of_gpu(event.gpu_begin);
    cover(start);
    if (event.kind == rgp::QueueEvent::kSubmit) cover(std::max(start, base.of_gpu(event.gpu_end)));
  }
  for (const rgp::Series& series : contents.counters) {
    for (size_t sample = 0; sample < series.size(); ++sample) cover(base.of_gpu(series.gpu_ticks(sample)));
  }
}

void name_clock(Part& part, const rgp::Contents& contents, const rgp::Timing& timing) {
  const uint64_t host_hz = contents.host ? contents.host->ticks_per_s : 0;
  if (timing.origin != rgp::TimeOrigin::kHostMonotonic) {
    part.remark = "it has no clock calibration";
  } else if (host_hz != 0 && host_hz != static_cast<uint64_t>(kSecond)) {
    part.remark = "its host's clock does not count nanoseconds, so it is not Linux's";
  } else {
    part.clock = Part::kUnknownBoot;
    if (timing.placement_assumed) part.remark = "where its thread trace starts is assumed";
  }
}

}  // namespace

Input read_capture(const SharedFile& file) {
  const auto contents = std::make_shared<const rgp::Contents>(rgp::read_contents(file->bytes()));
  Part part = part_of(*file, {});
  const rgp::Analysis analysis = rgp::analyse(
      *contents,
      {.keep_every_mark = true, .on_trace = [&](const rgp::Trace& trace) { part.cover(trace.start, trace.end); }});
  cover_events(part, *contents);
  name_clock(part, *contents, analysis.timing);
  Input input{{part}, {}, analysis.problems.lost_contents()};
  if (const rgp::Problem* problem = analysis.problems.first_error()) {
    input.warnings.push_back(fmt::format("'{}': {}; 'rackgauge rgp check' lists its problems", file->name(),
                                         terminal_text(problem->message)));
  }
  if (const auto& clock = analysis.timing.fixed_clock; clock && clock->source == rgp::ClockSource::kAssumed) {
    input.warnings.push_back(
        fmt::format("'{}' is timed by a guessed shader clock, {}; 'rackgauge rgp repair' can set it", file->name(),
                    rgp::format_hz(clock->hz)));
  }
  // The contents point into the file.
  input.draw = [file, contents](TraceWriter& writer, std::span<const Place> places) {
    file->read([&] { rgp::draw_capture(*contents, {}, writer, places.front().root); });
  };
  return input;
}

}  // namespace rackgauge::timeline
