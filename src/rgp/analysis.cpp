#include "rgp/analysis.h"

#include <sched.h>

#include <atomic>
#include <future>

#include "rgp/isa/traced_unit.h"
#include "rgp/limits.h"
#include "rgp/sqtt/recorder.h"
#include "rgp/wave_count.h"

namespace rackgauge::rgp {
namespace {

constexpr size_t kSegmentsPerRound = 2048;
constexpr size_t kMostAnchors = 262'144;
constexpr size_t kBytesPerReport = 256 * kKiB;
constexpr size_t kLeastBytesPerThread = 64 * kKiB;
constexpr std::chrono::milliseconds kReportInterval(50);
// Beyond this many events, anchors and waves, segments are handed on before more are decoded.
constexpr size_t kMostWaiting = 16'384;

size_t weight(const Segment& segment) { return segment.events.size() + segment.anchors.size() + segment.waves.size(); }

// Decodes the streams of one shader engine, a few segments at a time.
class EngineDecoder {
 public:
  // `tallies` has a place for each stream of `contents`.
  EngineDecoder(const Contents& contents, std::vector<size_t> streams, std::span<StreamTally> tallies,
                const Retention& retention, KernelTable* kernels)
      : contents_(contents),
        streams_(std::move(streams)),
        tallies_(tallies),
        retention_(retention),
        recorder_(tokens_, retention, command_list(contents.api)) {
    if (kernels != nullptr) unit_ = std::make_unique<TracedUnit>(*kernels, retention.instructions);
  }

  EngineDecoder(const EngineDecoder&) = delete;
  EngineDecoder& operator=(const EngineDecoder&) = delete;

  // Decodes until `most` segments are ready, or as much as may be held. `advanced` is told how many bytes were read.
  void refill(size_t most, const std::function<void(size_t)>& advanced) {
    size_t held = 0;
    for (const Segment& segment : ready_) held += weight(segment);
    while (has_more() && ready_.size() < most && held < std::min(kMostWaiting, retention_.events / 4)) {
      decode_segment(advanced);
      held += weight(ready_.back());
    }
  }

  bool has_more() const { return next_stream_ < streams_.size(); }
  std::deque<Segment>& ready() { return ready_; }
  const TokenTally& tokens() const { return tokens_; }

 private:
  void decode_segment(const std::function<void(size_t)>& advanced) {
    Segment& segment = ready_.emplace_back(Segment{.stream = streams_[next_stream_]});
    const Stream& stream = contents_.streams[segment.stream];
    StreamTally& tally = tallies_[segment.stream];

    // Only a bare stream must begin with a header, and what is joined to any stream does.
    const Bytes rest = stream.tokens.substr(offset_);
    const bool begins_with_header = offset_ != 0 || contents_.container == Container::kBareStream;
    Generation generation = *stream.generation;
    if (offset_ != 0) generation = read_stream_header(rest).value_or(StreamHeader()).generation.value_or(generation);
    const bool is_gfx9 = generation == Generation::kGfx9;
    const bool skips = is_gfx9 && (begins_with_header || has_software_header(rest));
    const size_t start = offset_ + (skips ? kStreamHeaderSize : 0);

    Extent extent(stream.tokens.substr(start), skips || !is_gfx9 ? u64(rest, 0) : 0, advanced);
    const bool was_clean = tally.unknown_tokens == 0;
    recorder_.begin(segment, tally);
    const bool had_room = unit_ && unit_->has_room_for_slices();
    if (unit_) {
      const bool has_header = skips || !is_gfx9;
      unit_->begin(
          segment, generation,
          has_header ? traced_unit_in_header(generation, u64(rest, 0)) : WaveSlot::at(0, stream.traced_unit, 0, 0));
    }
    const size_t length =
        is_gfx9 ? decode_gfx9(extent, recorder_, unit_.get()) : decode_rdna(generation, extent, recorder_, unit_.get());
    if (unit_) unit_->finish();
    if (had_room && !unit_->has_room_for_slices()) tally.fills_instructions = true;
    if (was_clean) tally.first_unknown_at += tally.unknown_tokens != 0 ? start : 0;
    tally.ragged = length % kStreamUnit != 0;

    offset_ = start + length;
    if (offset_ == stream.tokens.size()) {
      ++next_stream_;
      offset_ = 0;
    }
  }

  const Contents& contents_;
  std::vector<size_t> streams_;
  std::span<StreamTally> tallies_;
  Retention retention_;
  size_t next_stream_ = 0;
  size_t offset_ = 0;
  std::deque<Segment> ready_;
  TokenTally tokens_;
  Recorder recorder_;
  std::unique_ptr<TracedUnit> unit_;  // If waves are followed.
};

size_t usable_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : std::thread::hardware_concurrency();
}

class ParallelDecoder {
 public:
  ParallelDecoder(const Contents& contents, const AnalysisOptions& options, std::span<StreamTally> tallies)
      : progress_(options.progress) {
    std::map<unsigned, std::vector<size_t>> streams_by_engine;
    for (size_t index = 0; const Stream& stream : contents.streams) {
      if (stream.generation && !stream.tokens.empty()) {
        streams_by_engine[stream.shader_engine].push_back(index);
        total_bytes_ += stream.tokens.size();
      }
      ++index;
    }
    for (auto& [number, streams] : streams_by_engine) {
      const size_t events = std::min(limits::kMaxEventsPerEngine, limits::kMaxEvents / streams_by_engine.size());
      engines_.emplace_back(
          contents, std::move(streams), tallies,
          Retention{.events = options.keep_every_event || options.kernels != nullptr ? kNoEvent : events,
                    .anchors = kMostAnchors / streams_by_engine.size(),
                    .waves = options.keep_waves,
                    .instructions = options.kept_instructions},
          options.kernels);
    }
    threads_ = std::min({engines_.size(), usable_cpus(), 1 + total_bytes_ / kLeastBytesPerThread});
  }

  // The next segment of each shader engine; none at the end. They stay valid until the next call.
  std::span<const Segment* const> next() {
    for (EngineDecoder& engine : engines_) {
      if (!current_.empty() && !engine.ready().empty()) engine.ready().pop_front();
    }
    if (std::ranges::any_of(engines_,
                            [](EngineDecoder& engine) { return engine.ready().empty() && engine.has_more(); })) {
      refill();
    }
    current_.clear();
    for (EngineDecoder& engine : engines_) {
      if (!engine.ready().empty()) current_.push_back(&engine.ready().front());
    }
    return current_;
  }

  bool has_more() {
    return std::ranges::any_of(engines_,
                               [](EngineDecoder& engine) { return engine.ready().size() > 1 || engine.has_more(); });
  }

  TokenTally tokens() const {
    TokenTally sum;
    for (const EngineDecoder& engine : engines_) sum.add(engine.tokens());
    return sum;
  }

 private:
  void refill() {
    next_engine_ = 0;
    std::vector<std::future<void>> helpers;
    // If no thread can be started, std::async defers the work, and the calling thread does it all.
    while (helpers.size() + 1 < threads_)
      helpers.push_back(std::async(std::launch::async | std::launch::deferred, [this] { work(false); }));
    work(true);
    for (std::future<void>& helper : helpers) {
      while (helper.wait_for(kReportInterval) == std::future_status::timeout) report();
      helper.get();
    }
  }

  void work(bool on_calling_thread) {
    size_t unreported = 0;
    const std::function<void(size_t)> advanced = [&](size_t bytes) {
      unreported += bytes;
      if (unreported < kBytesPerReport) return;
      done_bytes_ += std::exchange(unreported, 0);
      stop_if_interrupted();
      if (on_calling_thread) report();
    };
    for (size_t index = next_engine_++; index < engines_.size(); index = next_engine_++) {
      engines_[index].refill(kSegmentsPerRound / engines_.size(), advanced);
    }
    done_bytes_ += unreported;
    stop_if_interrupted();
  }

  void report() const {
    if (progress_) progress_(std::min(1.0, static_cast<double>(done_bytes_) / total_bytes_));
  }

  const Progress& progress_;
  std::deque<EngineDecoder> engines_;
  std::vector<const Segment*> current_;
  size_t threads_ = 1;
  size_t total_bytes_ = 0;
  std::atomic<size_t> done_bytes_ = 0;
  std::atomic<size_t> next_engine_ = 0;
};

// The shader clock of the first trace that shows one.
std::optional<uint64_t> look_ahead_for_clock(const Contents& contents) {
  const auto has_no_real_time = [](const Stream& stream) { return stream.generation == Generation::kGfx9; };
  if (std::ranges::all_of(contents.streams, has_no_real_time)) return std::nullopt;
  std::vector<StreamTally> tallies(contents.streams.size());
  const AnalysisOptions options;
  ClockRecovery recovery(contents);
  ParallelDecoder decoder(contents, options, tallies);
  for (auto segments = decoder.next(); !segments.empty() && !recovery.hz(); segments = decoder.next()) {
    for (const Segment* segment : segments) recovery.add(*segment);
  }
  return recovery.hz();
}

void check_stream(const Stream& stream, const StreamTally& tally, bool events_are_used, Problems& problems) {
  const auto complain = [&](const Rule& rule, uint64_t at, const std::string& what) {
    problems.add(rule, stream.offset + at, fmt::format("shader engine {}: {}", stream.shader_engine, what));
  };
  if (tally.ragged) {
    complain(rules::kStreamLength, stream.tokens.size(), "the stream was cut: hardware writes multiples of 32 bytes");
  }
  if (tally.unknown_tokens != 0) {
    complain(rules::kUnknownTokens, tally.first_unknown_at,
             counted(tally.unknown_tokens, "token") + " of no known kind");
  }
  if (tally.losses != 0) complain(rules::kLostTokens, 0, "the GPU lost tokens in " + counted(tally.losses, "place"));
  if (tally.unfinished_waves != 0) {
    complain(rules::kUnfinishedWaves, 0, "the trace lacks the end of " + counted(tally.unfinished_waves, "wave"));
  }
  if (tally.broken_markers != 0) {
    complain(rules::kBrokenMarkers, 0, "the trace lacks part of " + counted(tally.broken_markers, "marker"));
  }
  if (tally.fills_instructions) complain(rules::kTooManyInstructions, 0, "only the first instructions are drawn");
  if (tally.dropped_events != 0 && events_are_used) {
    complain(rules::kTooManyEvents, 0, "this summary leaves out the last " + counted(tally.dropped_events, "command"));
  }
}

}  // namespace

Analysis analyse(const Contents& contents, const AnalysisOptions& options) {
  Analysis analysis{.streams = std::vector<StreamTally>(contents.streams.size()), .problems = contents.problems};
  const SymbolResolver names(contents, analysis.problems);
  ClockRecovery recovery(contents);
  TraceAssembler assembler(contents, names, recovery, options.shader_hz);
  ParallelDecoder decoder(contents, options, analysis.streams);
  WaveCountCheck wave_counts(contents);
  bool needs_clock = options.on_trace && options.shader_hz == 0 &&
                     read_clock(contents, ClockKind::kShader, {}).origin != ClockOrigin::kReported;
  for (auto segments = decoder.next(); !segments.empty(); segments = decoder.next()) {
    for (const Segment* segment : segments) recovery.add(*segment);
    if (std::exchange(needs_clock, false) && !recovery.hz() && decoder.has_more())
      assembler.expect_clock(look_ahead_for_clock(contents));
    const Trace& trace = assembler.assemble(segments);
    wave_counts.add(trace);
    if (options.kernels != nullptr) options.kernels->add_dispatches(trace);
    if (options.on_trace) options.on_trace(trace);
  }
  analysis.tokens = decoder.tokens();
  analysis.recovered_hz = recovery.hz();
  analysis.timing = assembler.timing();
  check_recovered_clock(contents, recovery, analysis.problems);
  for (size_t index = 0; index < contents.streams.size(); ++index) {
    check_stream(contents.streams[index], analysis.streams[index], options.on_trace != nullptr, analysis.problems);
  }
  wave_counts.report(analysis.problems);
  if (const std::optional<Error> loss = contents.source != nullptr ? contents.source->loss() : std::nullopt) {
    // The file shrank, and its lost part read as zeros, which may have caused all the other problems.
    analysis.problems = {};
    analysis.problems.add(rules::kUnreadable, 0, loss->what(), loss->hint());
  }
  return analysis;
}

}  // namespace rackgauge::rgp
