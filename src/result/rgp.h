// The results of the `rgp` commands and of `trace rgp`. docs/reference/rgp.md describes their keys.
#pragma once

#include <variant>

#include "base/time.h"
#include "rackgauge/rgp.h"
#include "result/envelope.h"
#include "result/judgement.h"

// Results use the public library's enumerations of clocks, which need none of its code.
namespace rackgauge::rgp {

inline constexpr auto kClockOrigins = std::to_array<Named<ClockOrigin>>({{"reported", ClockOrigin::kReported},
                                                                         {"substituted", ClockOrigin::kSubstituted},
                                                                         {"missing", ClockOrigin::kMissing}});
constexpr const auto& names_of(ClockOrigin) { return kClockOrigins; }

inline constexpr auto kClockSources = std::to_array<Named<ClockSource>>({{"given", ClockSource::kGiven},
                                                                         {"recovered", ClockSource::kRecovered},
                                                                         {"device", ClockSource::kDevice},
                                                                         {"assumed", ClockSource::kAssumed},
                                                                         {"capture", ClockSource::kCapture}});
constexpr const auto& names_of(ClockSource) { return kClockSources; }

}  // namespace rackgauge::rgp

namespace rackgauge {

// A remedy of a capture's problem or finding is words, a command for a shell, or "WORDS: COMMAND".
struct RgpRemedy {
  explicit RgpRemedy(std::string_view remedy);

  std::string_view words;  // With their colon.
  std::string_view command;
};

struct RgpProblem {
  std::string file;
  std::optional<uint64_t> offset;
  std::string rule;
  Severity severity = Severity::kWarning;
  std::string message;
  std::string remedy;
  uint64_t omitted_after = 0;  // On a file's last listed problem: how many more it has.
  RACKGAUGE_FIELDS(file, offset, rule, severity, message, remedy, if_set(omitted_after))
};

// A clock that was written to a capture, or that a trace was timed by.
struct RgpClockChoice {
  std::optional<uint64_t> hz;
  std::optional<rgp::ClockSource> source;
  RACKGAUGE_FIELDS(hz, source)
};

struct RgpClockChoices {
  RgpClockChoice shader;
  RgpClockChoice memory;
  RACKGAUGE_FIELDS(shader, memory)
};

struct RgpTiming {
  std::string origin;  // What `start_ns` counts from.
  bool placement_assumed = false;
  std::optional<RgpClockChoice> fixed_clock;  // Of the traces that have no real-time tokens.
  RACKGAUGE_FIELDS(origin, placement_assumed, fixed_clock)
};

enum class RgpEventKind : uint8_t { kDispatch, kDraw, kBarrier, kUserRegion, kUserInstant, kCommandBuffer };

inline constexpr auto kRgpEventKinds =
    std::to_array<Named<RgpEventKind>>({{"dispatch", RgpEventKind::kDispatch},
                                        {"draw", RgpEventKind::kDraw},
                                        {"barrier", RgpEventKind::kBarrier},
                                        {"user-region", RgpEventKind::kUserRegion},
                                        {"user-instant", RgpEventKind::kUserInstant},
                                        {"command-buffer", RgpEventKind::kCommandBuffer}});
constexpr const auto& names_of(RgpEventKind) { return kRgpEventKinds; }

// What only a dispatch or a draw has.
struct RgpLaunch {
  std::string command;   // The API call.
  std::string pipeline;  // The API's hash, in hexadecimal.
  std::optional<uint64_t> waves;
  std::vector<uint32_t> groups;  // Thread groups in x, y and z.
  RACKGAUGE_FIELDS(or_null(command), or_null(pipeline), waves, or_null(groups))
};

// A dispatch, draw, barrier, user marker or command buffer, over all shader engines.
struct RgpEvent {
  std::string name;
  std::optional<Nanos> start_ns;
  std::optional<Nanos> duration_ns;  // None if no traced shader engine ran a wave of it.
  bool complete = true;
  unsigned queue = 0;  // Micro-engine * 4 + pipe.
  RgpEventKind kind = RgpEventKind::kDispatch;
  std::optional<RgpLaunch> launch;
  RACKGAUGE_FIELDS(name, start_ns, duration_ns, complete, queue, kind, flattened(launch))
};

struct RgpWave {
  std::string name;  // Of its dispatch.
  Nanos start_ns = 0;
  Nanos duration_ns = 0;
  bool complete = true;
  std::optional<uint64_t> dispatch;  // The row of its dispatch among all of the capture's, from 0.
  uint64_t trace = 0;
  unsigned shader_engine = 0;
  unsigned shader_array = 0;
  unsigned unit = 0;  // A CU on gfx9, and a WGP later.
  unsigned simd = 0;
  unsigned slot = 0;
  uint64_t start_cycle = 0;
  uint64_t end_cycle = 0;
  RACKGAUGE_FIELDS(or_null(name), start_ns, duration_ns, complete, dispatch, trace, shader_engine, shader_array, unit,
                   simd, slot, start_cycle, end_cycle)
};

// Zero is unknown.
struct RgpDevice {
  std::string name;
  std::string generation;
  uint32_t pci_id = 0;
  std::optional<uint32_t> revision;
  uint32_t shader_engines = 0;
  uint32_t compute_units_per_engine = 0;
  uint32_t simds_per_compute_unit = 0;
  uint32_t waves_per_simd = 0;
  uint64_t memory_bytes = 0;
  uint64_t timestamp_hz = 0;
  RACKGAUGE_FIELDS(or_null(name), or_null(generation), or_null(pci_id), revision, or_null(shader_engines),
                   or_null(compute_units_per_engine), or_null(simds_per_compute_unit), or_null(waves_per_simd),
                   or_null(memory_bytes), or_null(timestamp_hz))
};

// What a capture says of one clock.
struct RgpClock {
  std::optional<uint64_t> hz;
  std::optional<rgp::ClockOrigin> origin;
  uint64_t peak_hz = 0;
  std::optional<uint64_t> recovered_hz;
  std::string recovered_reason;
  RACKGAUGE_FIELDS(hz, origin, or_null(peak_hz), recovered_hz, or_null(recovered_reason))
};

struct RgpClocks {
  RgpClock shader;
  RgpClock memory;
  RACKGAUGE_FIELDS(shader, memory)
};

struct RgpChunk {
  std::variant<unsigned, std::string> type;  // In an RDF container, its name.
  std::string name;
  uint64_t offset = 0;
  uint64_t size = 0;
  std::optional<uint8_t> index;  // Only in a chunked file.
  std::string version;
  std::optional<bool> compressed;  // This and the rest only in an RDF container.
  std::optional<uint64_t> header_bytes;
  std::optional<uint64_t> data_bytes;
  RACKGAUGE_FIELDS(type, name, offset, size, if_set(index), version, if_set(compressed), if_set(header_bytes),
                   if_set(data_bytes))
};

// An SQTT stream. One that cannot be decoded has no generation and no counts.
struct RgpStream {
  std::optional<unsigned> shader_engine;
  std::string generation;
  uint64_t offset = 0;
  std::optional<uint64_t> size_bytes;
  std::optional<uint64_t> traces;
  std::optional<uint64_t> waves;
  std::optional<uint64_t> last_cycle;
  std::optional<uint64_t> unfinished_waves;
  std::optional<uint64_t> token_losses;
  std::optional<uint64_t> busy_cycles;
  std::optional<uint64_t> peak_waves;
  std::optional<double> mean_waves;  // Resident, while there are any.
  std::optional<double> occupancy;   // That, as a share of the engine's wave slots.
  RACKGAUGE_FIELDS(shader_engine, or_null(generation), offset, size_bytes, traces, waves, last_cycle, unfinished_waves,
                   token_losses, busy_cycles, peak_waves, mean_waves, occupancy)
};

struct RgpStall {
  uint64_t count = 0;
  std::optional<uint64_t> cycles;
  RACKGAUGE_FIELDS(count, cycles)
};

struct RgpStalls {
  RgpStall issue;
  RgpStall trace;
  RgpStall power;
  RACKGAUGE_FIELDS(issue, trace, power)
};

struct RgpTotal {
  std::optional<uint64_t> count;
  std::optional<Nanos> duration_ns;
  RACKGAUGE_FIELDS(count, duration_ns)
};

struct RgpTotals {
  RgpTotal dispatch;
  RgpTotal draw;
  RgpTotal barrier;
  RgpTotal user_region;
  RgpTotal user_instant;
  RgpTotal command_buffer;
  RACKGAUGE_FIELDS(dispatch, draw, barrier, keyed("user-region", user_region), keyed("user-instant", user_instant),
                   keyed("command-buffer", command_buffer))
};

struct RgpPipeline {
  std::string name;
  std::string pipeline;
  RgpTotal total;
  RACKGAUGE_FIELDS(name, or_null(pipeline), flattened(total))
};

// A streaming performance counter, over the samples that have a value.
struct RgpCounter {
  std::string name;
  std::string unit;
  std::optional<uint64_t> samples;
  std::optional<double> min;
  std::optional<double> mean;
  std::optional<double> max;
  RACKGAUGE_FIELDS(name, unit, samples, min, mean, max)
};

enum class RgpContainer { kChunked, kRdf, kBareStream };

inline constexpr auto kRgpContainers = std::to_array<Named<RgpContainer>>(
    {{"chunked", RgpContainer::kChunked}, {"rdf", RgpContainer::kRdf}, {"bare-stream", RgpContainer::kBareStream}});
constexpr const auto& names_of(RgpContainer) { return kRgpContainers; }

// How much of the time that was traced had a wave on some traced shader engine.
struct RgpBusyTime {
  Nanos traced_ns = 0;          // Without the time between joined traces.
  Nanos busy_ns = 0;            // At most this.
  uint64_t shader_engines = 0;  // Those that every trace has.
  RACKGAUGE_FIELDS(traced_ns, busy_ns, shader_engines)
};

struct RgpInstructionShare {
  std::string_view name;
  uint64_t count;
  double share;
};

// What is in one capture, and where its time went.
struct RgpSummary {
  // Over all streams. None if no stream was decoded.
  std::optional<double> waves() const;
  // The kinds of instruction that occurred, the commonest first.
  std::vector<RgpInstructionShare> instruction_mix() const;
  // The shader clock that the times rest on; if they rest on two, the recovered one. None without a trace.
  std::optional<RgpClockChoice> clock_of_times() const;
  // Whether some trace is timed by a clock that was neither measured, given, nor credibly reported.
  bool has_guessed_clock() const;
  // Whether the device is described, and each of its shader engines has a trace.
  bool traced_every_engine() const;
  size_t traced_engines() const;
  const RgpProblem* find_problem(std::string_view rule) const;

  std::string file;
  Judgement judgement;  // It has no outcome.
  std::optional<uint64_t> size_bytes;
  std::optional<RgpContainer> container;  // None if the file is no capture.
  std::string container_version;
  std::string api;
  std::string cpu;
  std::optional<RgpDevice> device;
  RgpClocks clocks;
  std::optional<RgpClockChoice> clock_used;  // clock_of_times(), for the readers of the JSON.
  RgpTiming timing;
  uint64_t traces = 0;
  std::optional<Nanos> start_ns;
  std::optional<Nanos> duration_ns;
  std::optional<RgpBusyTime> busy;  // None without a trace, or if it has gaps.
  std::vector<RgpChunk> chunks;
  std::vector<RgpStream> streams;
  Dictionary<uint64_t> tokens;
  Dictionary<uint64_t> instructions;
  RgpStalls stalls;
  RgpTotals totals;
  std::vector<RgpPipeline> pipelines;  // This and the next three hold the longest few, the longest first.
  std::vector<RgpEvent> longest_dispatches;
  std::vector<RgpEvent> longest_barriers;
  std::vector<RgpEvent> longest_user_regions;
  Rows<RgpEvent> dispatches;  // With the draws, in order.
  uint64_t dispatches_omitted = 0;
  uint64_t code_objects = 0;
  uint64_t queue_events = 0;
  std::vector<RgpCounter> counters;
  std::vector<RgpProblem> problems;
  RACKGAUGE_FIELDS(file, flattened(judgement), size_bytes, container, or_null(container_version), or_null(api),
                   or_null(cpu), device, clocks, clock_used, timing, traces, start_ns, duration_ns, busy, chunks,
                   streams, tokens, instructions, stalls, totals, pipelines, longest_dispatches, longest_barriers,
                   longest_user_regions, dispatches, dispatches_omitted, code_objects, queue_events, counters, problems)
};

struct RgpListedCapture {
  RgpSummary summary;
  Status status = Status::kOk;  // kFailed if part of it could not be read.
  RACKGAUGE_FIELDS(flattened(summary), status)
};

// The command line decides its shape: `capture` for one file, and `captures` for several files or a folder.
struct RgpInfoResult : Envelope {
  static constexpr std::string_view kName = "rgp-info";
  std::optional<RgpSummary> capture;
  std::optional<std::vector<RgpListedCapture>> captures;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), flattened(capture), if_set(captures))
};

struct RgpCheckResult : Envelope {
  static constexpr std::string_view kName = "rgp-check";
  std::optional<uint64_t> files;
  std::vector<RgpProblem> problems;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), files, problems)
};

struct RgpChange {
  uint64_t offset = 0;  // In the input.
  std::string rule;
  uint64_t removed_bytes = 0;
  uint64_t inserted_bytes = 0;
  std::string message;
  RACKGAUGE_FIELDS(offset, rule, removed_bytes, inserted_bytes, message)
};

struct RgpRepair {
  std::vector<RgpChange> changes;
  std::optional<RgpClockChoices> clocks;  // None if the file has no place for any.
  std::string output;                     // Here and in the other results, empty until the file has been written.
  RACKGAUGE_FIELDS(changes, clocks, or_null(output))
};

struct RgpRepairResult : Envelope {
  static constexpr std::string_view kName = "rgp-repair";
  std::string file;
  RgpRepair repair;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), file, flattened(repair))
};

struct TraceRgpResult : Envelope {
  static constexpr std::string_view kName = "trace-rgp";
  std::string capture;  // Mesa's own file.
  std::vector<RgpProblem> problems;
  RgpRepair repair;
  std::string file;  // The one to use.
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), if_set(capture), problems, flattened(repair), if_set(file))
};

struct RgpPackResult : Envelope {
  static constexpr std::string_view kName = "rgp-pack";
  std::vector<std::string> inputs;
  std::string output;
  std::optional<RgpClockChoices> clocks;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), inputs, or_null(output), clocks)
};

struct RgpExportResult : Envelope {
  static constexpr std::string_view kName = "rgp-export";
  std::string file;
  std::string format;
  std::string output;
  std::optional<uint64_t> written_bytes;
  std::optional<RgpTiming> timing;
  std::vector<RgpProblem> problems;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), file, format, or_null(output), written_bytes, timing, problems)
};

// The two documents that `rgp export --format json` writes. Their rows are decoded while they are written, so `timing`
// and `status`, which only the whole decoding gives, are listed after the rows.
struct RgpDispatchesResult : Envelope {
  static constexpr std::string_view kName = "rgp-dispatches";
  Rows<RgpEvent> dispatches;
  RgpTiming timing;
  RACKGAUGE_FIELDS(schema, version, command, host, dispatches, timing, status, error)
};

struct RgpWavesResult : Envelope {
  static constexpr std::string_view kName = "rgp-waves";
  Rows<RgpWave> waves;
  RgpTiming timing;
  RACKGAUGE_FIELDS(schema, version, command, host, waves, timing, status, error)
};

}  // namespace rackgauge
