#include "capture/info.h"

#include <cstdio>
#include <set>

#include "capture/capture_file.h"
#include "capture/findings.h"
#include "capture/problem_rows.h"
#include "capture/rows.h"
#include "rgp/container/layout.h"
#include "rgp/limits.h"

namespace rackgauge::capture {
namespace {

constexpr size_t kMostPipelines = 65'536;
constexpr size_t kDispatchesForPage = 100'000;
// Once the captures of one run list more dispatches than this, each further list goes to a temporary file.
constexpr size_t kMostHeldDispatches = 16'384;

static_assert(std::is_trivially_copyable_v<rgp::Activity>);

void require_spill(bool succeeded) {
  if (!succeeded)
    throw errno_error("cannot keep the dispatches in a temporary file", "make room in /tmp, or name fewer captures");
}

// The dispatches that `rgp info` lists, from the decoding of their capture until the JSON is written. They may be moved
// out to a temporary file, so that memory does not grow with the number of captures.
class DispatchList {
 public:
  // An unnamed temporary file, which many lists can share. spill() opens it.
  using SpillFile = std::shared_ptr<std::FILE>;

  void add(const rgp::Activity& dispatch) {
    auto name = names_.find(dispatch.name);
    if (name == names_.end()) name = names_.emplace(dispatch.name).first;
    held_.emplace_back(dispatch).name = *name;
  }

  size_t size() const { return held_.size() + spilled_; }
  // Moves the dispatches to the end of `file`. Call it once, after the last add().
  void spill(SpillFile& file) {
    if (!file) {
      std::FILE* const opened = std::tmpfile();
      require_spill(opened != nullptr);
      file.reset(opened, std::fclose);
    }
    require_spill(fseeko(file.get(), 0, SEEK_END) == 0);
    offset_ = ftello(file.get());
    for (const rgp::Activity& dispatch : held_)
      require_spill(std::fwrite(&dispatch, sizeof dispatch, 1, file.get()) == 1);
    require_spill(std::fflush(file.get()) == 0);
    file_ = file;
    spilled_ = std::exchange(held_, {}).size();
  }

  void for_each(const Rows<RgpEvent>::Take& take) const {
    RgpEvent row;
    if (file_) require_spill(fseeko(file_.get(), offset_, SEEK_SET) == 0);
    for (size_t index = 0; index < size(); ++index) {
      rgp::Activity read;
      if (file_) require_spill(std::fread(&read, sizeof read, 1, file_.get()) == 1);
      fill_event(row, file_ ? read : held_[index]);
      take(row);
    }
  }

 private:
  std::set<std::string, std::less<>> names_;  // The dispatches, spilled or not, point into these.
  std::deque<rgp::Activity> held_;
  SpillFile file_;
  off_t offset_ = 0;
  size_t spilled_ = 0;
};

RgpDevice device_row(const rgp::Device& device) {
  return {.name = std::string(device.name),
          .generation = device.generation,
          .pci_id = device.pci_id,
          .revision = device.pci_id == 0 ? std::nullopt : std::optional(device.revision),
          .shader_engines = device.shader_engines,
          .compute_units_per_engine = device.compute_units_per_engine,
          .simds_per_compute_unit = device.simds_per_compute_unit,
          .waves_per_simd = device.waves_per_simd,
          .memory_bytes = device.memory_bytes,
          .timestamp_hz = device.timestamp_clock.hz};
}

RgpClock clock_row(const rgp::Contents& contents, rgp::ClockKind kind, std::optional<uint64_t> recovered_hz) {
  const rgp::ClockReading reading = read_clock(contents, kind, recovered_hz);
  const char* const reason = kind == rgp::ClockKind::kMemory
                                 ? "a trace does not show the memory clock"
                                 : "no stream has real-time tokens that are far enough apart";
  return {reading.hz, reading.origin, clock_field(contents, kind).peak_hz, reading.recovered_hz,
          reading.recovered_hz ? "" : reason};
}

std::optional<uint64_t> missing_clock(const rgp::Contents& contents, const rgp::Analysis& analysis) {
  return contents.device && contents.device->shader_clock.hz == 0 ? analysis.recovered_hz : std::nullopt;
}

RgpChunk chunk_row(const rgp::Chunk& chunk, rgp::Container container) {
  RgpChunk row{.name = std::string(chunk.name), .offset = chunk.offset, .size = chunk.size};
  if (container == rgp::Container::kChunked) {
    row.type = unsigned{rgp::layout::type_of(chunk)};
    row.index = rgp::u8(chunk.header, rgp::layout::kIndexAt);
    row.version = fmt::format("{}.{}", chunk.version >> 16, chunk.version & 0xffff);
  } else {
    row.type = row.name;
    row.version = std::to_string(chunk.version);
    row.compressed = chunk.compressed;
    row.header_bytes = chunk.header.size();
    row.data_bytes = chunk.bytes.size();
  }
  return row;
}

RgpStream stream_row(const rgp::Stream& stream, const rgp::StreamTally& tally, const RgpDevice& device) {
  RgpStream row{.shader_engine = stream.shader_engine, .offset = stream.offset, .size_bytes = stream.tokens.size()};
  if (!stream.generation) return row;
  row.generation = name_of(rgp::kGenerations, *stream.generation);
  row.traces = tally.traces;
  row.waves = tally.waves;
  row.last_cycle = tally.last_cycle;
  row.unfinished_waves = tally.unfinished_waves;
  row.token_losses = tally.losses;
  row.busy_cycles = tally.busy_cycles;
  row.peak_waves = tally.peak_waves;
  if (tally.busy_cycles == 0) return row;
  row.mean_waves = static_cast<double>(tally.wave_cycles) / tally.busy_cycles;
  const double slots = wave_slots_per_engine(device);
  if (slots != 0) row.occupancy = *row.mean_waves / slots;
  return row;
}

RgpCounter counter_row(const rgp::SpmCounter& counter) {
  RgpCounter row{counter.name, std::string(counter.unit)};
  uint64_t samples = 0;
  long double sum = 0;
  for (size_t sample = 0; sample < counter.size(); ++sample) {
    const std::optional<double> value = counter.value(sample);
    if (!value) continue;
    ++samples;
    sum += *value;
    row.min = std::min(row.min.value_or(*value), *value);
    row.max = std::max(row.max.value_or(*value), *value);
  }
  row.samples = samples;
  if (samples != 0) row.mean = static_cast<double>(sum / samples);
  return row;
}

void describe_container(RgpSummary& summary, const rgp::Contents& contents) {
  summary.size_bytes = contents.file.size();
  if (contents.container == rgp::Container::kChunked) summary.container = RgpContainer::kChunked;
  if (contents.container == rgp::Container::kRdf) summary.container = RgpContainer::kRdf;
  if (contents.container == rgp::Container::kBareStream) summary.container = RgpContainer::kBareStream;
  summary.container_version = contents.version;
  summary.api = contents.api;
  if (contents.host) summary.cpu = contents.host->cpu;
  if (contents.device) summary.device = device_row(*contents.device);
  summary.chunks.reserve(contents.chunks.size());
  for (const rgp::Chunk& chunk : contents.chunks) summary.chunks.push_back(chunk_row(chunk, contents.container));
  summary.code_objects = contents.code_objects.size();
  summary.queue_events = contents.queue_events.size();
  for (const rgp::SpmCounter& counter : contents.counters) summary.counters.push_back(counter_row(counter));
}

void describe_streams(RgpSummary& summary, const rgp::Contents& contents, const rgp::Analysis& analysis) {
  summary.clocks = {clock_row(contents, rgp::ClockKind::kShader, analysis.recovered_hz),
                    clock_row(contents, rgp::ClockKind::kMemory, std::nullopt)};
  summary.timing = timing_row(analysis.timing);
  summary.clock_used = summary.clock_of_times();
  const RgpDevice device = summary.device.value_or(RgpDevice());
  summary.streams.reserve(contents.streams.size());
  for (const rgp::Stream& stream : contents.streams)
    summary.streams.push_back(stream_row(stream, analysis.streams[summary.streams.size()], device));
  for (const auto& [name, count] : analysis.tokens.tokens()) summary.tokens.emplace_back(name, count);
  for (const auto& [name, count] : analysis.tokens.instructions()) summary.instructions.emplace_back(name, count);
  const auto stall = [&](rgp::StallKind kind) {
    return RgpStall{analysis.tokens.stalls[kind].count, analysis.tokens.stalls[kind].cycles};
  };
  summary.stalls = {stall(rgp::kIssueStall), stall(rgp::kTraceStall), stall(rgp::kPowerStall)};
}

// Adds up where the time of a capture went, one trace at a time.
class TimeProfile {
 public:
  TimeProfile(const InfoPlan& plan, RgpSummary& summary, DispatchList& dispatches)
      : plan_(plan), summary_(summary), dispatches_(dispatches) {}

  void add(const rgp::Trace& trace) {
    start_ = std::min(start_, trace.start);
    end_ = std::max(end_, trace.end);
    ++summary_.traces;
    for (const rgp::Activity& activity : trace.activities) {
      const rgp::EventKind kind = activity.id.kind;
      by_kind_[static_cast<size_t>(kind)].add(activity);
      if (runs_waves(kind)) add_dispatch(activity);
      if (kind == rgp::EventKind::kBarrier) keep_if_long(summary_.longest_barriers, activity);
      if (kind == rgp::EventKind::kUserRegion) keep_if_long(summary_.longest_user_regions, activity);
    }
  }

  void finish() {
    if (summary_.traces != 0) {
      summary_.start_ns = start_;
      summary_.duration_ns = end_ - start_;
    }
    const auto& [dispatch, draw, barrier, region, instant, buffer] = by_kind_;
    summary_.totals = {dispatch.row(), draw.row(), barrier.row(), region.row(), instant.row(), buffer.row()};
    summary_.dispatches_omitted = dispatch.count + draw.count - dispatches_.size();

    std::vector<std::pair<PipelineKey, Sum>> ranked(by_pipeline_.begin(), by_pipeline_.end());
    std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second.ns; });
    ranked.resize(std::min(ranked.size(), plan_.longest));
    for (const auto& [key, sum] : ranked) {
      const rgp::Activity sample{.id = {.pipeline = key.first, .command = rgp::kNoCommand}, .name = key.second};
      summary_.pipelines.push_back({sample.label(), hash_text(key.first), sum.row()});
    }
  }

 private:
  using PipelineKey = std::pair<uint64_t, std::string_view>;  // Its hash and name.

  struct Sum {
    void add(const rgp::Activity& activity) {
      ++count;
      ns += activity.duration().value_or(0);
    }
    RgpTotal row() const { return {count, rgp::to_nanos(ns)}; }

    uint64_t count = 0;
    double ns = 0;  // The durations of a damaged file would overflow an integer.
  };

  void add_dispatch(const rgp::Activity& activity) {
    keep_if_long(summary_.longest_dispatches, activity);
    if (dispatches_.size() < plan_.listed_dispatches) dispatches_.add(activity);
    const PipelineKey key(activity.id.pipeline, activity.name);
    if (by_pipeline_.size() < kMostPipelines || by_pipeline_.contains(key)) by_pipeline_[key].add(activity);
  }

  void keep_if_long(std::vector<RgpEvent>& longest, const rgp::Activity& activity) const {
    if (longest.size() == plan_.longest) {
      if (longest.empty() || activity.duration() <= longest.back().duration_ns) return;
      longest.pop_back();
    }
    const auto place = std::ranges::upper_bound(longest, activity.duration(), std::greater(), &RgpEvent::duration_ns);
    fill_event(*longest.emplace(place), activity);
  }

  const InfoPlan& plan_;
  RgpSummary& summary_;
  DispatchList& dispatches_;
  Nanos start_ = kNever;
  Nanos end_ = -kNever;
  std::array<Sum, rgp::kEventKinds.size()> by_kind_;
  std::map<PipelineKey, Sum> by_pipeline_;
};

RgpListedCapture summarise_contents(const rgp::Contents& contents, const std::string& name, const InfoPlan& plan,
                                    const std::shared_ptr<DispatchList>& dispatches, const rgp::Progress& progress) {
  RgpSummary summary{.file = name};
  // The container is copied from first, so that the analysis reports a file that shrank meanwhile.
  describe_container(summary, contents);
  TimeProfile profile(plan, summary, *dispatches);
  Workload workload(summary.device.value_or(RgpDevice()));
  const auto add = [&](const rgp::Trace& trace) {
    profile.add(trace);
    workload.add(trace);
  };
  const rgp::Analysis analysis =
      analyse(contents, {.shader_hz = plan.shader_hz, .on_trace = add, .progress = progress});
  profile.finish();
  describe_streams(summary, contents, analysis);
  summary.dispatches = Rows<RgpEvent>([dispatches](const auto& take) { dispatches->for_each(take); });
  add_problems(summary.problems, name, analysis.problems, missing_clock(contents, analysis));
  conclude(summary, workload, analysis.problems.lost_contents());
  return {std::move(summary), read_status(analysis.problems)};
}

RgpInfoResult summarise_listing(size_t dispatches, std::string_view bytes, const std::string& name) {
  RgpListedCapture capture = summarise_contents(
      rgp::read_contents(bytes, name), name, {.listed_dispatches = dispatches}, std::make_shared<DispatchList>(), {});
  RgpInfoResult result;
  result.schema = schema_of(RgpInfoResult::kName);
  result.status = capture.status;
  result.capture = std::move(capture.summary);
  return result;
}

}  // namespace

void summarise(const InfoPlan& plan, RgpInfoResult& result, Observer& observer) {
  if (!plan.is_one_file) result.captures.emplace();
  require_captures(plan.files);
  DispatchList::SpillFile spill_file;
  size_t listed = 0;
  for (const std::string& file : plan.files) {
    stop_if_interrupted();
    const auto dispatches = std::make_shared<DispatchList>();
    RgpListedCapture capture =
        summarise_contents(CaptureFile(file).contents(), file, plan, dispatches, file_progress(observer, file));
    if (capture.status != Status::kOk) result.status = capture.status;
    result.captures ? void(result.captures->push_back(std::move(capture)))
                    : void(result.capture = std::move(capture.summary));
    observer.result_grew();
    listed += dispatches->size();
    if (listed > kMostHeldDispatches && &file != &plan.files.back()) dispatches->spill(spill_file);
  }
}

RgpInfoResult summarise_bytes(std::string_view bytes, const std::string& name) {
  return summarise_listing(kDispatchesForPage, bytes, name);
}

RgpInfoResult summarise_bytes_in_full(std::string_view bytes, const std::string& name) {
  return summarise_listing(rgp::limits::kMaxListedDispatches, bytes, name);
}

void check(const std::vector<std::string>& files, RgpCheckResult& result, Observer& observer) {
  result.files = files.size();
  require_captures(files);
  for (const std::string& file : files) {
    stop_if_interrupted();
    const CaptureFile capture(file);
    const rgp::Contents& contents = capture.contents();
    const rgp::Analysis analysis = analyse(contents, {.progress = file_progress(observer, file)});
    add_problems(result.problems, file, analysis.problems, missing_clock(contents, analysis));
    if (analysis.problems.first_error() != nullptr) result.status = Status::kFailed;
    observer.result_grew();
  }
}

}  // namespace rackgauge::capture
