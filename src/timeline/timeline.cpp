#include "timeline/timeline.h"

#include "base/options.h"
#include "capture/rows.h"
#include "result/node/result.h"
#include "result/profile.h"
#include "result/saved_recording.h"
#include "view/perfetto/capture.h"
#include "view/text/print.h"

namespace rackgauge::timeline {
namespace {

constexpr auto kSyncLabels = std::to_array<Named<ClockSync>>({{"monotonic clock", ClockSync::kMonotonic},
                                                              {"aligned by wall clock", ClockSync::kWallClock},
                                                              {"aligned by clock calibration", ClockSync::kCalibration},
                                                              {"not aligned: own clock", ClockSync::kOwnClock},
                                                              {"not aligned: placed apart", ClockSync::kApart}});

void cover_queues_and_counters(ClockDomain& domain, const RgpEvents& events) {
  events.queue_events.for_each([&](const RgpQueueEvent& event) {
    if (event.cpu_time) domain.cover(*event.cpu_time, *event.cpu_time);
    if (event.gpu_start) domain.cover(*event.gpu_start, event.gpu_end);
  });
  events.counters.for_each([&](const RgpCounterSamples& counter) {
    counter.samples.for_each([&](const RgpSample& sample) { domain.cover(sample.time, sample.time); });
  });
}

void describe_capture_clock(ClockDomain& domain, const rgp::Contents& contents, const rgp::Timing& timing) {
  const uint64_t host_hz = contents.host ? contents.host->ticks_per_s : 0;
  if (timing.origin != rgp::TimeOrigin::kHostMonotonic) {
    domain.clock_note = "the capture has no clock calibration";
  } else if (host_hz != 0 && host_hz != static_cast<uint64_t>(kSecond)) {
    domain.clock_note = "its host's clock does not count nanoseconds, so it is not Linux's";
  } else {
    domain.is_calibrated = true;
    if (timing.placement_assumed) domain.clock_note = "the start time of its thread trace is assumed";
  }
}

// Fails `result` if part of the capture cannot be read.
Input capture_input(const SavedFile& file, std::string_view bytes, TimelineResult& result) {
  const auto contents = std::make_shared<const rgp::Contents>(rgp::read_contents(bytes));
  ClockDomain domain;
  const rgp::Analysis analysis = rgp::analyse(
      *contents,
      {.keep_every_event = true, .on_trace = [&](const rgp::Trace& trace) { domain.cover(trace.start, trace.end); }});
  cover_queues_and_counters(domain, capture::EventDecoder(*contents, {}).events());
  describe_capture_clock(domain, *contents, analysis.timing);
  if (analysis.problems.lost_contents()) result.status = Status::kFailed;
  Input input{{domain}};
  if (const rgp::Problem* problem = analysis.problems.first_error()) {
    input.warnings.push_back(fmt::format("'{}': {}; 'rackgauge rgp check' lists its problems", file.name(),
                                         terminal_text(problem->message)));
  }
  if (const auto& clock = analysis.timing.fixed_clock; clock && clock->source == rgp::ClockSource::kAssumed) {
    input.warnings.push_back(
        fmt::format("'{}' is timed by a guessed shader clock, {}; 'rackgauge rgp repair' can set it", file.name(),
                    rgp::format_hz(clock->hz)));
  }
  // The contents point into the file, which this copy of it keeps open.
  input.draw = [file, contents](TraceWriter& writer, std::span<const TrackGroup> groups) {
    capture::EventDecoder decoder(*contents, {});
    file.with_bytes([&](std::string_view) { draw_capture(decoder.events(), writer, groups.front().root); });
  };
  return input;
}

Input with_status_warning(Input input, const SavedFile& file, Status status) {
  if (status != Status::kOk) {
    input.warnings.push_back(fmt::format("'{}' is from a run that {}; what it measured is shown", file.name(),
                                         status == Status::kFailed ? "failed" : "was interrupted"));
  }
  return input;
}

SavedFile open_input(const std::string& path) {
  SavedFile file(path, capture::is_capture);
  const std::string& kind = file.kind();
  file.require({BenchResult::kName, StatResult::kName, ProfileResult::kName, AgentSample::kName, SavedFile::kCapture,
                SavedFile::kPytorchTrace},
               kind == RgpInfoResult::kName ? "name the capture itself"
               : kind == NodeResult::kName
                   ? "a check has no events in time; 'rackgauge report' puts it on a page with other results"
                   : "name results of bench, stat or profile, agent recordings, RGP captures or PyTorch traces");
  return file;
}

// Of any file but a recording.
Input read_input(const SavedFile& file, size_t index, TimelineResult& result) {
  std::string kind = file.kind();
  Input input;
  if (kind == BenchResult::kName) {
    const auto bench = file.read<BenchResult>();
    input = with_status_warning(bench_input(bench), file, bench.status);
  } else if (kind == StatResult::kName) {
    const auto stat = file.read<StatResult>();
    input = with_status_warning(stat_input(stat), file, stat.status);
  } else if (kind == ProfileResult::kName) {
    const auto profile = std::make_shared<const ProfileResult>(file.read<ProfileResult>());
    input = with_status_warning(profile_input(file, profile), file, profile->status);
  } else if (kind == SavedFile::kCapture) {
    file.with_bytes([&](std::string_view bytes) { input = capture_input(file, bytes, result); });
    kind = "rgp";
  } else {
    input = pytorch_input(file);
    kind = "pytorch";
  }
  for (ClockDomain& domain : input.domains) {
    domain.file = file.name();
    domain.kind = kind;
    domain.pieces = {index};
  }
  return input;
}

// Returns a domain of the file with that place among the inputs.
size_t require_one_boot(std::span<const ClockDomain> domains, size_t file, const std::string& name) {
  const auto is_of_file = [&](const ClockDomain& domain) { return std::ranges::count(domain.pieces, file) > 0; };
  const auto first = std::ranges::find_if(domains, is_of_file);
  if (first != domains.end() && std::ranges::all_of(domains, [&](const ClockDomain& domain) {
        return !is_of_file(domain) ||
               (domain.boot_id == first->boot_id && domain.clock == TimelineClock::kMonotonic && !domain.is_empty());
      })) {
    return first - domains.begin();
  }
  throw usage_error(
      fmt::format("{}: '{}' is not on the monotonic clock of one boot", flag("--captured-with"), terminal_text(name)),
      "name a result of bench, stat or profile, or a recording of one boot with samples in the range");
}

// A recording in several pieces takes the place of its oldest.
std::vector<Input> read_inputs(const Plan& plan, TimelineResult& result, Observer& observer) {
  std::vector<std::optional<Input>> by_place(plan.files.size());
  std::vector<SavedFile> recorded;
  std::vector<size_t> places;
  size_t done = 0;
  const auto show_progress = [&] { observer.progress("the inputs", static_cast<double>(done) / plan.files.size()); };
  for (size_t index = 0; index < plan.files.size(); ++index) {
    show_progress();
    const SavedFile file = open_input(plan.files[index]);
    if (file.kind() == AgentSample::kName) {
      recorded.push_back(file);
      places.push_back(index);
    } else {
      by_place[index] = read_input(file, index, result);
      ++done;
    }
  }
  const auto warn = [&](std::string_view warning) { result.warnings.emplace_back(warning); };
  for (SavedRecording& recording : find_recordings(recorded, plan.range, warn)) {
    show_progress();
    for (SavedRecording::Piece& piece : recording.pieces) piece.index = places[piece.index];
    by_place[recording.pieces.front().index] = recording_input(recording);
    done += recording.pieces.size();
  }
  std::vector<Input> inputs;
  for (std::optional<Input>& input : by_place) {
    if (input) inputs.push_back(*std::move(input));
  }
  return inputs;
}

TimelineInput input_row(const ClockDomain& domain, const Placement& placement) {
  TimelineInput row{domain.file, domain.kind, domain.host, domain.boot_id, placement.method, placement.explanation};
  if (domain.pieces.size() > 1)
    row.explanation = fmt::format("with {}; {}", counted(domain.pieces.size() - 1, "earlier file"), row.explanation);
  if (!domain.dates.empty()) row.explanation = fmt::format("{}; {}", domain.dates, row.explanation);
  if (domain.is_empty()) return row;
  row.shift_ns = placement.shift;
  row.start_ns = saturating_add(domain.first, placement.shift);
  row.duration_ns = saturating_add(domain.last, -domain.first);
  return row;
}

// Without its folder, unless another input has the same name: a viewer has little room for a track's name.
std::string_view short_file_name(const std::string& file, const std::vector<TimelineInput>& rows) {
  const auto base_name = [](std::string_view path) { return path.substr(path.rfind('/') + 1); };
  for (const TimelineInput& other : rows) {
    if (other.file != file && base_name(other.file) == base_name(file)) return file;
  }
  return base_name(file);
}

void write_trace(const std::vector<Input>& inputs, const Alignment& alignment, const TimelineResult& result,
                 Buffer& out, const rgp::Progress& progress) {
  TraceWriter writer(out, result.clock == TimelineClock::kMonotonic);
  // A viewer sorts tracks by name, so the groups are numbered to one width.
  const size_t digits = std::to_string(result.inputs.size()).size();
  for (size_t index = 0; const Input& input : inputs) {
    progress(static_cast<double>(index) / result.inputs.size());
    std::vector<TrackGroup> groups;
    for (const ClockDomain& domain : input.domains) {
      const bool is_moved = alignment.placements[index].is_moved;
      const TimelineInput& row = result.inputs[index++];
      const Track root = writer.add_track(
          TraceWriter::kTop,
          fmt::format("{:0{}}. {}{}{} [{}{}]", index, digits,
                      input_title(row, short_file_name(row.file, result.inputs)), domain.dates.empty() ? "" : " ",
                      domain.dates, domain.is_empty() ? "empty" : name_of(kSyncLabels, row.alignment),
                      is_moved ? ", moved to close a gap" : ""));
      groups.push_back({root, row.shift_ns.value_or(0)});
      writer.set_shift(groups.back().shift);
      if (!domain.is_empty())
        writer.slice(writer.add_track(root, "Alignment"), domain.first, domain.last, "alignment", row.explanation);
    }
    writer.set_shift(groups.front().shift);
    input.draw(writer, groups);
  }
}

}  // namespace

void merge(const Plan& plan, TimelineResult& result, Observer& observer) {
  const std::vector<Input> inputs = read_inputs(plan, result, observer);
  std::vector<ClockDomain> domains;
  for (const Input& input : inputs) {
    domains.insert(domains.end(), input.domains.begin(), input.domains.end());
    result.warnings.insert(result.warnings.end(), input.warnings.begin(), input.warnings.end());
  }
  std::optional<size_t> captured_with;
  if (plan.captured_with)
    captured_with = require_one_boot(domains, *plan.captured_with, plan.files[*plan.captured_with]);
  Alignment alignment = align(domains, captured_with);
  if (!plan.keeps_gaps) result.closed_gaps_ns = close_gaps(domains, alignment);
  result.clock = alignment.clock;
  result.reference = alignment.reference;
  for (size_t index = 0; index < domains.size(); ++index)
    result.inputs.push_back(input_row(domains[index], alignment.placements[index]));
  result.written_bytes = plan.output.write([&](Buffer& out) {
    write_trace(inputs, alignment, result, out, capture::file_progress(observer, plan.output.name));
  });
  result.output = plan.output.name;
}

}  // namespace rackgauge::timeline
