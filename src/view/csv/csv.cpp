#include "view/csv/csv.h"

#include <fmt/chrono.h>

#include "base/safe_text.h"

namespace rackgauge {
namespace {

std::string csv_cell(const auto& value) { return value ? fmt::to_string(*value) : ""; }

std::string step_csv_row(const BenchResult& run, size_t index) {
  const StepResult& step = run.started_step(index);
  std::string line = fmt::format(
      "{},{},{},{},{},{},{},{},{},{},{},{},{},{}", index + 1, name_of(kStepRoles, step.request.role),
      run.plan.transport, run.plan.op, step.request.size, step.threads, run.plan.depth, csv_cell(step.target_ops_per_s),
      step.ops_per_s, step.bytes_per_s, step.ops, step.unsent_ops, to_seconds(step.window), csv_cell(step.start_unix));
  for (const auto* times : {&step.response_ns, &step.service_ns, &step.lag_ns}) {
    for (const std::optional<double> value : times->value_or(Percentiles()).all()) line += ',' + csv_cell(value);
  }
  const bool is_knee = std::ranges::any_of(run.curves, [&](const Curve& curve) { return curve.knee_step() == index; });
  const std::string_view mark = index < run.steps.size() ? "" : step.flags.empty() ? "unfinished" : "unfinished ";
  line += fmt::format(",{:d},{}{},{}", is_knee, mark, flag_names(step), step.turns);
  for (const auto& [name, end] : kRunEnds) {
    const auto direction = std::ranges::find(step.directions, end, &DirectionResult::from);
    line += ',' + (direction == step.directions.end() ? "" : csv_cell(if_known(direction->bytes_per_s)));
  }
  line += step.quiet ? fmt::format(",{},{}", step.quiet->share, step.quiet->ops) : ",,";
  for (const std::optional<double> value : step.quiet.value_or(Quiet()).response_ns.all())
    line += ',' + csv_cell(value);
  for (const auto* count : {&step.lost_ops, &step.reordered_ops, &step.duplicate_ops, &step.late_ops,
                            &step.receiver_dropped_ops, &step.lost_as_ns})
    line += ',' + csv_cell(*count);
  return line + '\n';
}

// An interval of a step, or the step alone if it has none.
struct LogEntry {
  Nanos monotonic;
  size_t step;
  const IntervalResult* interval;
};

// Readers of a log expect it in the order of time, in which the turns of a sweep's steps interleave.
std::vector<LogEntry> log_entries(const BenchResult& run) {
  std::vector<LogEntry> entries;
  bool has_turns = false;
  for (size_t index = 0; index < run.started_steps(); ++index) {
    const StepResult& step = run.started_step(index);
    const Nanos start = step.start_monotonic.value_or(kNever);
    has_turns |= step.turns > 1;
    if (step.intervals.empty()) entries.push_back({start, index, nullptr});
    for (const IntervalResult& interval : step.intervals) entries.push_back({start + interval.start, index, &interval});
  }
  if (has_turns) std::ranges::stable_sort(entries, {}, &LogEntry::monotonic);
  return entries;
}

}  // namespace

void write_csv(const BenchResult& result, const Sink& sink) {
  std::string text =
      "step,role,transport,op,size_bytes,threads,depth,target_ops_per_s,ops_per_s,bytes_per_s,ops,unsent_ops,window_s,"
      "start_unix_ns";
  for (const std::string_view time : {"response", "service", "lag"}) {
    for (const std::string_view statistic : kStatisticNames) text += fmt::format(",{}_{}_ns", time, statistic);
  }
  text += ",knee,flags,turns,from_client_bytes_per_s,from_server_bytes_per_s,quiet_share,quiet_ops";
  for (const std::string_view statistic : kStatisticNames) text += fmt::format(",quiet_response_{}_ns", statistic);
  text += ",lost_ops,reordered_ops,duplicate_ops,late_ops,receiver_dropped_ops,lost_as_ns\n";
  for (size_t index = 0; index < result.started_steps(); ++index) text += step_csv_row(result, index);
  sink(text);
}

void write_interval_log(const BenchResult& result, const Sink& sink) {
  const Nanos start = result.started_steps() > 0 ? result.started_step(0).start_unix.value_or(0) : unix_ns();
  const Nanos base = start - start % kMillisecond;
  sink(
      fmt::format("#[Histogram log format version 1.3]\n"
                  "#[StartTime: {0:.3f} (seconds since epoch), {1:%a %b %d %H:%M:%S UTC %Y}]\n"
                  "#[BaseTime: {0:.3f} (seconds since epoch)]\n"
                  "\"StartTimestamp\",\"Interval_Length\",\"Interval_Max\",\"Interval_Compressed_Histogram\"\n",
                  to_seconds(base), fmt::gmtime(base / kSecond)));
  Buffer out(sink);
  for (std::optional<size_t> last; const auto& [monotonic, index, interval] : log_entries(result)) {
    const StepResult& step = result.started_step(index);
    if (std::exchange(last, index) != index) {
      out.append(fmt::format("#[Step {}: {} bytes, {}]\n", index + 1, step.request.size,
                             step.target_ops_per_s ? fmt::format("{} ops/s", *step.target_ops_per_s) : "unpaced"));
    }
    if (interval == nullptr) continue;
    // The maximum is in milliseconds, as Java's writer has it.
    out.append(
        fmt::format("{:.3f},{:.3f},{:.3f},{}\n", to_seconds(step.start_unix.value_or(0) - base + interval->start),
                    to_seconds(interval->length), static_cast<double>(interval->max_ns.value_or(0)) / kMillisecond,
                    interval->encoded_response));
  }
  out.flush();
}

void write_csv(const MeshResult& result, const Sink& sink) {
  const auto figure = [](double value) { return std::isnan(value) ? "" : fmt::to_string(value); };
  const auto host = [&](mesh::Rank rank) {
    return rank < result.ranks.size() ? csv_text(result.ranks[rank].host) : "";
  };
  Buffer out(sink);
  out.append(
      "from,to,from_host,to_host,from_device,to_device,round,retest,step,size_bytes,target_ops_per_s,status,"
      "bytes_per_s,p50_ns,p99_ns,retransmits,reason\n");
  result.measurements.for_each([&](const mesh::PathRow& row) {
    const auto rail = std::ranges::find(result.rails, row.device, &mesh::TestedRail::device);
    const auto device = [&](mesh::Rank rank) {
      return rail != result.rails.end() && rank < rail->ports.size() ? csv_text(rail->ports[rank].facts.device) : "";
    };
    out.append(fmt::format("{},{},{},{},{},{},{},{:d},{},{},{},{},{},{},{},{},{}\n", row.from, row.to, host(row.from),
                           host(row.to), device(row.from), device(row.to), row.round, row.retest, row.step,
                           row.ok() ? fmt::to_string(row.size_bytes) : "", figure(row.target_ops_per_s),
                           name_of(mesh::kPathStatuses, row.status), figure(row.figures.bytes_per_s),
                           figure(row.figures.p50_ns), figure(row.figures.p99_ns),
                           figure(row.sender.retransmits + row.receiver.retransmits), csv_text(row.reason)));
  });
  out.flush();
}

void write_csv(const RgpIsaResult& result, const Sink& sink) {
  Buffer out(sink);
  out.append("CodeObj,Vaddr,Instruction,Hitcount,Latency,Stall,Idle,Source\n");
  for (const RgpIsaKernel& kernel : result.kernels) {
    for (const RgpIsaLine& line : kernel.lines) {
      // As in rocprofv3's, a row of zeros heads each function.
      const std::string& function = &line == kernel.lines.data() ? kernel.name : line.function;
      if (!function.empty())
        out.append(fmt::format("{},{},{},0,0,0,0,{}\n", line.code_object, line.address, csv_text("; " + function),
                               csv_text(function)));
      out.append(fmt::format("{},{},{},{},{},{},{},{}\n", line.code_object, line.address, csv_text(line.text),
                             line.hits, line.latency_cycles, line.stall_cycles, line.idle_cycles,
                             csv_text(line.source)));
    }
  }
  out.flush();
}

void write_csv(const Rows<RgpEvent>& dispatches, Buffer& out) {
  out.append("name,start_ns,duration_ns,complete,queue,kind,command,pipeline,waves,groups_x,groups_y,groups_z\n");
  const RgpLaunch unknown;
  dispatches.for_each([&](const RgpEvent& row) {
    const RgpLaunch& launch = row.launch ? *row.launch : unknown;
    out.append(fmt::format("{},{},{},{:d},{},{},{},{},{},{}{}\n", csv_text(row.name), csv_cell(row.start_ns),
                           csv_cell(row.duration_ns), row.complete, row.queue, name_of(kRgpEventKinds, row.kind),
                           launch.command, launch.pipeline, csv_cell(launch.waves), fmt::join(launch.groups, ","),
                           launch.groups.empty() ? ",," : ""));
  });
}

void write_csv(const Rows<RgpWave>& waves, Buffer& out) {
  out.append(
      "name,start_ns,duration_ns,complete,dispatch,trace,shader_engine,shader_array,unit,simd,slot,start_cycle,"
      "end_cycle\n");
  waves.for_each([&](const RgpWave& row) {
    out.append(fmt::format("{},{},{},{:d},{},{},{},{},{},{},{},{},{}\n", csv_text(row.name), row.start_ns,
                           row.duration_ns, row.complete, csv_cell(row.dispatch), row.trace, row.shader_engine,
                           row.shader_array, row.unit, row.simd, row.slot, row.start_cycle, row.end_cycle));
  });
}

}  // namespace rackgauge
