// Dispatches or waves, as CSV or JSON.
#include "base/safe_text.h"
#include "base/version.h"
#include "rgp/sqtt/commands.h"
#include "view/perfetto/exports.h"
#include "view/text/rgp/json.h"

namespace rackgauge::rgp {
namespace {

struct WaveRow {
  uint64_t trace;
  unsigned shader_engine;
  const Wave& wave;
  Nanos start;
  Nanos duration;
  std::optional<uint64_t> dispatch;  // Its row among the dispatches, from 0.
  std::string label;
};

struct RowWriters {
  std::function<void(const Activity&)> dispatch;
  std::function<void(const WaveRow&)> wave;
};

Analysis write_rows(const Contents& contents, AnalysisOptions options, Rows rows, const RowWriters& write) {
  uint64_t traces = 0;
  uint64_t dispatches = 0;
  std::vector<uint64_t> numbers;
  options.keep_every_mark = true;
  options.keep_waves = rows == Rows::kWaves;
  options.on_trace = [&](const Trace& trace) {
    numbers.clear();
    for (const Activity& activity : trace.activities) {
      numbers.push_back(dispatches);
      if (!runs_waves(activity.identity.kind)) continue;
      ++dispatches;
      if (rows == Rows::kDispatches) write.dispatch(activity);
    }
    for (const Lane& lane : trace.lanes) {
      for (const Wave& wave : lane.segment().waves) {
        const Nanos start = lane.at(wave.begin);
        WaveRow row{traces, contents.streams[lane.segment().stream].shader_engine, wave, start,
                    std::max<Nanos>(lane.at(wave.end) - start, 0)};
        if (wave.mark != kNoMark) {
          row.dispatch = numbers[lane.activity_of(wave.mark)];
          row.label = trace.activities[lane.activity_of(wave.mark)].label();
        }
        write.wave(row);
      }
    }
    ++traces;
  };
  return analyse(contents, options);
}

template <typename Number>
std::string cell(const std::optional<Number>& value) {
  return value ? fmt::to_string(*value) : "";
}

}  // namespace

Analysis export_csv(const Contents& contents, AnalysisOptions options, Rows rows, Buffer& out) {
  out.append(rows == Rows::kDispatches
                 ? "name,start_ns,duration_ns,complete,queue,kind,command,pipeline,waves,groups_x,groups_y,groups_z\n"
                 : "name,start_ns,duration_ns,complete,dispatch,trace,shader_engine,shader_array,unit,simd,slot,"
                   "start_cycle,end_cycle\n");
  const auto dispatch = [&](const Activity& activity) {
    const Identity& identity = activity.identity;
    const bool has_groups = activity.groups != decltype(activity.groups){};
    out.append(fmt::format("{},{},{},{:d},{},{},{},{},{},{}\n", csv_text(activity.label()), activity.start,
                           cell(activity.duration()), activity.complete, identity.queue, name_of(kKinds, identity.kind),
                           command_name(identity.command), hash_text(identity.pipeline), activity.waves,
                           has_groups ? fmt::format("{}", fmt::join(activity.groups, ",")) : ",,"));
  };
  const auto wave = [&](const WaveRow& row) {
    const Location& where = row.wave.location;
    out.append(fmt::format("{},{},{},{:d},{},{},{},{},{},{},{},{},{}\n", csv_text(row.label), row.start, row.duration,
                           row.wave.complete, cell(row.dispatch), row.trace, row.shader_engine, where.array, where.unit,
                           where.simd, where.slot, row.wave.begin, row.wave.end));
  };
  return write_rows(contents, std::move(options), rows, {dispatch, wave});
}

Analysis export_json(const Contents& contents, AnalysisOptions options, Rows rows, Buffer& out) {
  JsonWriter json(out);
  const auto dispatch = [&](const Activity& activity) {
    json.open_row();
    add_activity(json, activity, activity.label());
    json.close();
  };
  const auto wave = [&](const WaveRow& row) {
    json.open_row();
    json.add_known("name", row.label);
    json.add("start_ns", row.start);
    json.add("duration_ns", row.duration);
    json.add("complete", row.wave.complete);
    json.add("dispatch", row.dispatch);
    const Location& where = row.wave.location;
    for (const auto& [key, value] : std::to_array<Named<uint64_t>>({{"trace", row.trace},
                                                                    {"shader_engine", row.shader_engine},
                                                                    {"shader_array", where.array},
                                                                    {"unit", where.unit},
                                                                    {"simd", where.simd},
                                                                    {"slot", where.slot},
                                                                    {"start_cycle", row.wave.begin},
                                                                    {"end_cycle", row.wave.end}})) {
      json.add(key, value);
    }
    json.close();
  };
  json.open_object();
  json.add("schema", fmt::format("rackgauge.rgp-{}/1", name_of(kRows, rows)));
  json.add("version", kVersionText);
  json.open_array(name_of(kRows, rows));
  Analysis analysis = write_rows(contents, std::move(options), rows, {dispatch, wave});
  json.close();
  add_timing(json, analysis.timing);
  json.add("status", analysis.problems.lost_contents() ? "failed" : "ok");
  json.close();
  return analysis;
}

}  // namespace rackgauge::rgp
