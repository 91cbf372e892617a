#include "view/text/rgp/json.h"

#include "rgp/container/layout.h"
#include "rgp/sqtt/commands.h"

namespace rackgauge::rgp {
namespace {

constexpr auto kContainers = std::to_array<Named<Container>>(
    {{"chunked", Container::kChunked}, {"rdf", Container::kRdf}, {"bare-stream", Container::kBareStream}});

template <typename Rows, typename Adder>
void add_rows(JsonWriter& json, std::string_view key, const Rows& rows, Adder add) {
  json.open_array(key);
  for (const auto& row : rows) {
    json.open_row();
    add(row);
    json.close();
  }
  json.close();
}

void add_device(JsonWriter& json, const Contents& contents) {
  if (!contents.device) return json.add("device", std::nullopt);
  const Device& device = *contents.device;
  json.open_object("device");
  json.add_known("name", device.name);
  json.add_known("generation", device.generation);
  json.add_known("pci_id", device.pci_id);
  json.add("revision", device.pci_id == 0 ? std::nullopt : std::optional(device.revision));
  json.add_known("shader_engines", device.shader_engines);
  json.add_known("compute_units_per_engine", device.compute_units_per_engine);
  json.add_known("simds_per_compute_unit", device.simds_per_compute_unit);
  json.add_known("waves_per_simd", device.waves_per_simd);
  json.add_known("memory_bytes", device.memory_bytes);
  json.add_known("timestamp_hz", device.timestamp_clock.hz);
  json.close();
}

void add_clocks(JsonWriter& json, const Contents& contents, const Analysis& analysis) {
  json.open_object("clocks");
  for (const auto& [name, kind] : kClockKinds) {
    const ClockReading reading = read_clock(contents, kind, analysis.recovered_hz);
    std::string_view reason;
    if (!reading.recovered_hz) {
      reason = kind == ClockKind::kMemory ? "a trace does not show the memory clock"
                                          : "no stream has real-time tokens that are far enough apart";
    }
    json.open_object(name, JsonWriter::kOneLine);
    json.add("hz", reading.hz);
    json.add("origin", name_of(kClockOrigins, reading.origin));
    json.add_known("peak_hz", clock_field(contents, kind).peak_hz);
    json.add("recovered_hz", reading.recovered_hz);
    json.add_known("recovered_reason", reason);
    json.close();
  }
  json.close();
}

void add_chunks(JsonWriter& json, const Contents& contents) {
  const bool chunked = contents.container == Container::kChunked;
  add_rows(json, "chunks", contents.chunks, [&](const Chunk& chunk) {
    chunked ? json.add("type", unsigned{layout::type_of(chunk)}) : json.add("type", chunk.name);
    json.add("name", chunk.name);
    json.add("offset", chunk.offset);
    json.add("size", chunk.size);
    if (chunked) {
      json.add("index", unsigned{u8(chunk.header, layout::kIndexAt)});
      json.add("version", fmt::format("{}.{}", chunk.version >> 16, chunk.version & 0xffff));
    } else {
      json.add("version", fmt::to_string(chunk.version));
      json.add("compressed", chunk.compressed);
      json.add("header_bytes", chunk.header.size());
      json.add("data_bytes", chunk.bytes.size());
    }
  });
}

void add_streams(JsonWriter& json, const Contents& contents, const Analysis& analysis) {
  const StreamTally* next = analysis.streams.data();
  add_rows(json, "streams", contents.streams, [&](const Stream& stream) {
    const StreamTally& tally = *next++;
    const auto add_count = [&](std::string_view key, uint64_t count) {
      json.add(key, stream.generation ? std::optional(count) : std::nullopt);
    };
    const Occupancy occupancy = occupancy_of(contents, tally);
    json.add("shader_engine", stream.shader_engine);
    json.add_known("generation", stream.generation ? name_of(kGenerations, *stream.generation) : "");
    json.add("offset", stream.offset);
    json.add("size_bytes", stream.tokens.size());
    add_count("traces", tally.traces);
    add_count("waves", tally.waves);
    add_count("last_cycle", tally.last_cycle);
    add_count("unfinished_waves", tally.unfinished_waves);
    add_count("token_losses", tally.losses);
    add_count("busy_cycles", tally.busy_cycles);
    add_count("peak_waves", tally.peak_waves);
    json.add("mean_waves", occupancy.mean_waves);
    json.add("occupancy", occupancy.share);
  });
}

void add_counts(JsonWriter& json, std::string_view key, const NamedCounts& counts) {
  json.open_object(key, JsonWriter::kOneLine);
  for (const auto& [name, count] : counts) json.add(name, count);
  json.close();
}

void add_work(JsonWriter& json, const Summary& summary) {
  json.open_object("totals");
  for (const auto& [name, kind] : kKinds) {
    json.open_object(name, JsonWriter::kOneLine);
    json.add("count", summary.total_of(kind).count);
    json.add("duration_ns", to_nanos(summary.total_of(kind).ns));
    json.close();
  }
  json.close();
  add_rows(json, "pipelines", summary.pipelines, [&](const PipelineTotal& pipeline) {
    json.add("name", pipeline.label);
    json.add_known("pipeline", hash_text(pipeline.pipeline));
    json.add("count", pipeline.total.count);
    json.add("duration_ns", to_nanos(pipeline.total.ns));
  });
  const auto add_longest = [&](const Longest& longest) { add_activity(json, longest.activity, longest.label); };
  add_rows(json, "longest_dispatches", summary.longest_dispatches, add_longest);
  add_rows(json, "longest_barriers", summary.longest_barriers, add_longest);
  add_rows(json, "longest_user_regions", summary.longest_regions, add_longest);
  add_rows(json, "dispatches", summary.dispatches,
           [&](const Activity& activity) { add_activity(json, activity, activity.label()); });
  json.add("dispatches_omitted",
           summary.total_of(Kind::kDispatch).count + summary.total_of(Kind::kDraw).count - summary.dispatches.size());
}

void add_counter(JsonWriter& json, const Series& series) {
  const SeriesRange range = range_of(series);
  json.add("name", series.name);
  json.add("unit", series.unit);
  json.add("samples", range.samples);
  json.add("min", range.min);
  json.add("mean", range.mean);
  json.add("max", range.max);
}

void add_choice(JsonWriter& json, std::string_view key, const std::optional<ClockChoice>& choice) {
  if (!choice) return json.add(key, std::nullopt);
  json.open_object(key, JsonWriter::kOneLine);
  json.add("hz", choice->hz);
  json.add("source", name_of(kClockSources, choice->source));
  json.close();
}

}  // namespace

std::string hash_text(uint64_t hash) { return hash == 0 ? "" : fmt::format("{:#018x}", hash); }

void add_activity(JsonWriter& json, const Activity& activity, std::string_view label) {
  const Identity& identity = activity.identity;
  json.add("name", label);
  json.add("start_ns", activity.start);
  json.add("duration_ns", activity.duration());
  json.add("complete", activity.complete);
  json.add("queue", unsigned{identity.queue});
  if (!runs_waves(identity.kind)) return;
  json.add("kind", name_of(kKinds, identity.kind));
  json.add_known("command", command_name(identity.command));
  json.add_known("pipeline", hash_text(identity.pipeline));
  json.add("waves", activity.waves);
  if (activity.groups == decltype(activity.groups){}) return json.add("groups", std::nullopt);
  json.open_array("groups", JsonWriter::kOneLine);
  for (const uint32_t size : activity.groups) json.add({}, size);
  json.close();
}

void add_timing(JsonWriter& json, const Timing& timing) {
  json.open_object("timing");
  json.add("origin", name_of(kTimeOrigins, timing.origin));
  json.add("placement_assumed", timing.placement_assumed);
  add_choice(json, "fixed_clock", timing.fixed_clock);
  json.close();
}

void add_summary(JsonWriter& json, std::string_view file, const Contents& contents, const Summary& summary) {
  const Analysis& analysis = summary.analysis;
  json.add("file", file);
  json.add("size_bytes", contents.file.size());
  json.add_known("container", contents.container == Container::kNone ? "" : name_of(kContainers, contents.container));
  json.add_known("container_version", contents.version);
  json.add_known("api", contents.api);
  json.add_known("cpu", contents.host.value_or(Host()).cpu);
  add_device(json, contents);
  add_clocks(json, contents, analysis);
  add_timing(json, analysis.timing);
  json.add("traces", summary.traces);
  json.add("start_ns", summary.traces == 0 ? std::nullopt : std::optional(summary.start));
  json.add("duration_ns", summary.traces == 0 ? std::nullopt : std::optional(summary.end - summary.start));
  add_chunks(json, contents);
  add_streams(json, contents, analysis);
  add_counts(json, "tokens", analysis.tokens.tokens());
  add_counts(json, "instructions", analysis.tokens.instructions());
  json.open_object("stalls");
  for (const auto& [name, kind] : kStallKinds) {
    add_counts(json, name,
               {{"count", analysis.tokens.stalls[kind].count}, {"cycles", analysis.tokens.stalls[kind].cycles}});
  }
  json.close();
  add_work(json, summary);
  json.add("code_objects", contents.code_objects.size());
  json.add("queue_events", contents.queue_events.size());
  add_rows(json, "counters", contents.counters, [&](const Series& series) { add_counter(json, series); });
  json.open_array("problems");
  add_problems(json, file, analysis.problems);
  json.close();
}

void add_problems(JsonWriter& json, std::string_view file, const Problems& problems) {
  for (const Problem& problem : problems.list()) {
    json.open_row();
    json.add("file", file);
    json.add("offset", problem.offset);
    json.add("rule", problem.rule);
    json.add("severity", name_of(kSeverities, problem.severity));
    json.add("message", problem.message);
    json.add("remedy", problem.remedy);
    json.close();
  }
}

void add_changes(JsonWriter& json, const std::vector<Edit>& changes) {
  for (const Edit& change : changes) {
    json.open_row();
    json.add("offset", change.offset);
    json.add("rule", change.rule);
    json.add("removed_bytes", change.removed);
    json.add("inserted_bytes", change.inserted.size());
    json.add("message", change.description);
    json.close();
  }
}

void add_clock_choices(JsonWriter& json, const std::optional<ClockChoices>& clocks) {
  if (!clocks) return json.add("clocks", std::nullopt);
  json.open_object("clocks");
  add_choice(json, "shader", clocks->shader);
  add_choice(json, "memory", clocks->memory);
  json.close();
}

}  // namespace rackgauge::rgp
