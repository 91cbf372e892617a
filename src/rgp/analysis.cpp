#include "rgp/analysis.h"

#include <fmt/core.h>
#include <sched.h>

#include <atomic>
#include <future>

#include "base/text.h"
#include "rgp/engine_decoder.h"
#include "rgp/limits.h"

namespace rackgauge::rgp {
namespace {

constexpr size_t kSegmentsPerRound = 2048;
constexpr size_t kMostAnchors = 262'144;
constexpr size_t kBytesPerReport = 256 * kKiB;
constexpr size_t kLeastBytesPerThread = 64 * kKiB;
constexpr std::chrono::milliseconds kReportInterval(50);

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
      engines_.emplace_back(contents, std::move(streams), tallies,
                            Retention{.events = options.keep_every_event ? kNoEvent : events,
                                      .anchors = kMostAnchors / streams_by_engine.size(),
                                      .waves = options.keep_waves});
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
  bool needs_clock = options.on_trace && options.shader_hz == 0 &&
                     read_clock(contents, ClockKind::kShader, {}).origin != ClockOrigin::kReported;
  for (auto segments = decoder.next(); !segments.empty(); segments = decoder.next()) {
    for (const Segment* segment : segments) recovery.add(*segment);
    if (std::exchange(needs_clock, false) && !recovery.hz() && decoder.has_more())
      assembler.expect_clock(look_ahead_for_clock(contents));
    if (options.on_trace) options.on_trace(assembler.assemble(segments));
  }
  analysis.tokens = decoder.tokens();
  analysis.recovered_hz = recovery.hz();
  analysis.timing = assembler.timing();
  check_recovered_clock(contents, recovery, analysis.problems);
  for (size_t index = 0; index < contents.streams.size(); ++index) {
    check_stream(contents.streams[index], analysis.streams[index], options.on_trace != nullptr, analysis.problems);
  }
  if (const std::optional<Error> loss = contents.source != nullptr ? contents.source->loss() : std::nullopt) {
    // The file shrank, and its lost part read as zeros, which may have caused all the other problems.
    analysis.problems = {};
    analysis.problems.add(rules::kUnreadable, 0, loss->what(), loss->hint());
  }
  return analysis;
}

}  // namespace rackgauge::rgp
