// The results of bench and stat: windows of time, with intervals inside them.

#include "base/json/codec.h"
#include "base/units.h"
#include "result/bench/result.h"
#include "result/cpu.h"
#include "view/bench_words.h"
#include "view/timeline/input.h"

namespace rackgauge::timeline {
namespace {

using Annotations = std::vector<TraceWriter::Annotation>;

template <typename Number>
void annotate(Annotations& annotations, std::string_view name, const std::optional<Number>& value) {
  if (value) annotations.push_back({name, fmt::to_string(*value)});
}

// When a step or a `stat` run was measured. A start of 0 was not recorded.
struct MeasuredWindow {
  Nanos monotonic;
  Nanos wall;
  Nanos length;
};

// Chooses the best clock that all the windows have, and returns their starts on it.
std::vector<Nanos> choose_clock(const std::vector<MeasuredWindow>& windows, ClockDomain& domain) {
  const bool has_monotonic = std::ranges::all_of(windows, [](const auto& window) { return window.monotonic > 0; });
  const bool has_wall = std::ranges::all_of(windows, [](const auto& window) { return window.wall > 0; });
  domain.clock = has_monotonic ? TimelineClock::kMonotonic : has_wall ? TimelineClock::kWall : TimelineClock::kOwn;
  if (domain.clock == TimelineClock::kOwn) domain.clock_note = "the result does not record when it was measured";
  std::vector<Nanos> starts;
  Nanos next = 0;
  for (const auto& [monotonic, wall, length] : windows) {
    if (has_monotonic && has_wall) domain.snapshots.push_back({monotonic, wall});
    starts.push_back(saturating_add(0, has_monotonic ? monotonic : has_wall ? wall : next));
    next = saturating_add(next, length);
  }
  return starts;
}

// Gathers slices and counter values in any order, and draws them in the order of time.
class TrackBuffer {
 public:
  explicit TrackBuffer(const HostInfo& host) : domain{host.name, host.boot_id} {}

  void add_slice(std::string track, Nanos start, Nanos length, const char* category, std::string name,
                 Annotations annotations) {
    const Nanos end = saturating_add(start, std::max<Nanos>(length, 0));
    domain.cover(start, end);
    slices_.push_back({std::move(track), start, end, category, std::move(name), std::move(annotations)});
  }

  void add_value(const std::string& group, const std::string& name, const std::string& unit, Nanos start, Nanos end,
                 std::optional<double> value) {
    if (!value) return;
    domain.cover(start, end);
    Counter& counter = counters_[{group, name}];
    counter.unit = unit;
    counter.values.push_back({start, end, *value});
  }

  Input finish() && {
    std::ranges::stable_sort(slices_, {}, &Slice::start);
    for (auto& [name, counter] : counters_) std::ranges::stable_sort(counter.values, {}, &Value::start);
    Input input{{domain}};
    input.draw = [buffer = std::move(*this)](TraceWriter& writer, std::span<const TrackGroup> groups) {
      buffer.draw(writer, groups.front().root);
    };
    return input;
  }

  ClockDomain domain;

 private:
  struct Slice {
    std::string track;
    Nanos start;
    Nanos end;
    const char* category;
    std::string name;
    Annotations annotations;
  };
  struct Value {
    Nanos start;
    Nanos end;
    double value;
  };
  struct Counter {
    std::string unit;
    std::vector<Value> values;
  };

  void draw(TraceWriter& writer, Track root) const {
    perfetto::TrackRegistry tracks(writer);
    for (const Slice& slice : slices_) {
      writer.slice(tracks.non_overlapping_track(root, slice.track, slice.start, slice.end), slice.start, slice.end,
                   slice.category, slice.name, slice.annotations);
    }
    for (const auto& [names, counter] : counters_) {
      const Track track = tracks.counter(tracks.group(root, names.first), names.second, counter.unit);
      const std::vector<Value>& values = counter.values;
      for (size_t index = 0; index < values.size(); ++index) {
        writer.count(track, values[index].start, values[index].value);
        // Without a 0, a viewer would carry the last value on through time that was not measured.
        if (index + 1 == values.size() || values[index + 1].start > saturating_add(values[index].end, kMicrosecond))
          writer.count(track, values[index].end, 0);
      }
    }
  }

  std::vector<Slice> slices_;
  std::map<std::pair<std::string, std::string>, Counter> counters_;
};

// From the start of a step's first turn to the end of its last.
Nanos span_of(const StepResult& step) {
  if (step.turns == 1 || step.intervals.empty()) return step.window;
  return saturating_add(step.intervals.back().start, step.intervals.back().length);
}

// A turn is a run of intervals with no pause between them.
void add_turns(TrackBuffer& tracks, const StepResult& step, Nanos origin, const std::string& title) {
  const std::vector<IntervalResult>& intervals = step.intervals;
  for (size_t first = 0, next = 1; first < intervals.size(); ++next) {
    if (next < intervals.size() && !pause_between(intervals[next - 1], intervals[next])) continue;
    const Nanos start = intervals[std::exchange(first, next)].start;
    tracks.add_slice("Turns", saturating_add(origin, start),
                     intervals[next - 1].start + intervals[next - 1].length - start, "turn", title, {});
  }
}

void add_step(TrackBuffer& tracks, const StepResult& step, Nanos start, std::string_view title) {
  Annotations annotations = {{"role", std::string(name_of(kStepRoles, step.request.role))},
                             {"repeat", std::to_string(step.request.pass)},
                             {"ops", std::to_string(step.ops)},
                             {"unsent_ops", std::to_string(step.unsent_ops)}};
  annotate(annotations, "ops_per_s", if_known(step.ops_per_s));
  annotate(annotations, "bytes_per_s", if_known(step.bytes_per_s));
  if (!step.flags.empty()) annotations.push_back({"flags", to_json(step.flags)});
  if (step.tail)
    annotations.insert(annotations.end(), {{"verdict", step.tail->verdict}, {"shares", to_json(step.tail->shares)}});
  if (step.tail && !step.tail->culprits.empty()) annotations.push_back({"culprits", to_json(step.tail->culprits)});
  annotate(annotations, "p50_ns", step.response().p50);
  annotate(annotations, "p99_ns", step.response().p99);
  annotate(annotations, "max_ns", step.response().max);
  if (step.quiet) {
    annotations.push_back({"quiet_share", fmt::to_string(step.quiet->share)});
    annotate(annotations, "quiet_p50_ns", step.quiet->response_ns.p50);
    annotate(annotations, "quiet_p99_ns", step.quiet->response_ns.p99);
  }
  for (const DirectionResult& direction : step.directions) {
    annotate(annotations, direction.from == RunEnd::kClient ? "from_client_bytes_per_s" : "from_server_bytes_per_s",
             if_known(direction.bytes_per_s));
  }
  if (step.server_clock) annotations.push_back({"server_clock_error_ns", std::to_string(step.server_clock->error_ns)});
  std::string name =
      fmt::format("{}: {}{}{}", title, step.request.size == 0 ? "" : format_size(step.request.size) + ", ",
                  step.threads == 0 ? "" : counted(step.threads, "thread") + ", ",
                  step.target_ops_per_s ? format_rate(*step.target_ops_per_s) + "/s" : "unpaced");
  if (step.turns > 1) {
    add_turns(tracks, step, start, name);
    name += fmt::format(", in {} turns", step.turns);
    annotations.push_back({"window_ns", std::to_string(step.window)});
  }
  tracks.add_slice("Steps", start, span_of(step), "step", std::move(name), std::move(annotations));
}

void add_tail(TrackBuffer& tracks, const Tail& tail, Nanos origin) {
  for (const TailStall& stall : tail.stalls) {
    const std::string cause(name_of(kCauses, stall.cause));
    Annotations annotations;
    annotate(annotations, "worker", stall.worker);
    const Nanos start = saturating_add(origin, stall.start);
    if (!stall.culprit.empty()) {
      annotations.push_back({"culprit", stall.culprit});
      tracks.add_slice("Culprits at the " + cause, start, stall.length, "culprit", stall.culprit, {});
    }
    tracks.add_slice("Stalls of the " + cause, start, stall.length, "stall",
                     stall.kind ? fmt::format("{} {}", cause, name_of(kStallKinds, *stall.kind)) : cause,
                     std::move(annotations));
  }
  for (const SlowOp& op : tail.slowest) {
    const std::string cause(name_of(kCauses, op.cause));
    tracks.add_slice("Slowest operations", saturating_add(origin, op.due), op.response, "slow-operation",
                     fmt::format("{} ({})", format_time(op.response), cause),
                     {{"worker", std::to_string(op.worker)}, {"cause", cause}, {"lag_ns", std::to_string(op.lag)}});
  }
}

void add_counters(TrackBuffer& tracks, const BenchResult& run, const std::string& end_name, const CounterSample& sample,
                  Nanos start, Nanos end) {
  const std::string group = "Counters of the " + end_name;
  for (const auto& [name, count] : sample.counts) {
    if (!count) continue;
    const auto info = std::ranges::find(run.counter_info, name, &CounterInfo::name);
    tracks.add_value(group, fmt::format("{} {}", end_name, name),
                     info != run.counter_info.end() && info->is_time() ? "ns/s" : "/s", start, end,
                     *count / to_seconds(end - start));
  }
  for (const auto& [name, value] : sample.metrics)
    tracks.add_value(group, fmt::format("{} metric {}", end_name, name), "value", start, end, value);
}

void add_interval(TrackBuffer& tracks, const BenchResult& run, const IntervalResult& interval, Nanos origin) {
  const Nanos start = saturating_add(origin, interval.start);
  const Nanos end = saturating_add(start, interval.length);
  if (end <= start) return;
  tracks.add_value("Intervals", "Rate", "ops/s", start, end, if_known(interval.ops_per_s));
  tracks.add_value("Intervals", "Response p99", "ns", start, end, interval.p99_ns);
  tracks.add_value("Intervals", "Response max", "ns", start, end, interval.max_ns);
  if (!interval.counters) return;
  add_counters(tracks, run, "client", interval.counters->client, start, end);
  add_counters(tracks, run, "server", interval.counters->server, start, end);
}

void add_stat_interval(TrackBuffer& tracks, const StatInterval& interval, Nanos origin) {
  if (interval.length <= 0) return;
  const Nanos start = saturating_add(origin, interval.start);
  const Nanos end = saturating_add(start, interval.length);
  for (const StatFigure& count : interval.counts) {
    if (count.value)
      tracks.add_value("Counts", count.name, count.unit + "/s", start, end, *count.value / to_seconds(interval.length));
  }
  for (const StatFigure& metric : interval.metrics)
    tracks.add_value("Metrics", metric.name, metric.unit.empty() ? "value" : metric.unit, start, end, metric.value);
  for (const StatCpu& cpu : interval.cpus) {
    const std::string group = fmt::format("CPU {}", cpu.cpu);
    for (const StatFigure& count : cpu.counts) {
      if (!count.value) continue;
      tracks.add_value(group, fmt::format("{} {}", group, count.name), count.unit + "/s", start, end,
                       *count.value / to_seconds(interval.length));
    }
    for (const StatFigure& metric : cpu.metrics) {
      tracks.add_value(group, fmt::format("{} metric {}", group, metric.name),
                       metric.unit.empty() ? "value" : metric.unit, start, end, metric.value);
    }
  }
}

// With --repeat the totals are means, and each run is drawn with its own values.
StatInterval interval_of_run(const StatResult& result, size_t run) {
  const auto of_run = [&](const std::vector<StatFigure>& means) {
    std::vector<StatFigure> figures;
    for (const StatFigure& mean : means) {
      if (run < mean.values.size()) figures.push_back({mean.name, mean.values[run], mean.unit});
    }
    return figures;
  };
  return {result.runs[run].start, result.runs[run].length, of_run(result.counts), of_run(result.metrics)};
}

}  // namespace

Input bench_input(const BenchResult& result) {
  std::vector<MeasuredWindow> windows;
  for (size_t index = 0; index < result.started_steps(); ++index) {
    const StepResult& step = result.started_step(index);
    windows.push_back({step.start_monotonic.value_or(0), step.start_unix.value_or(0), span_of(step)});
  }
  TrackBuffer tracks(result.host);
  const std::vector<Nanos> starts = choose_clock(windows, tracks.domain);
  for (size_t index = 0; index < starts.size(); ++index) {
    const StepResult& step = result.started_step(index);
    add_step(tracks, step, starts[index],
             index < result.steps.size() ? fmt::format("step {}", index + 1) : "unfinished step");
    if (step.tail) add_tail(tracks, *step.tail, starts[index]);
    for (const IntervalResult& interval : step.intervals) add_interval(tracks, result, interval, starts[index]);
  }
  return std::move(tracks).finish();
}

Input stat_input(const StatResult& result) {
  const Nanos window = result.window.value_or(0);
  TrackBuffer tracks(result.host);
  const Nanos origin = choose_clock({{result.start_monotonic_ns, result.start_unix_ns, window}}, tracks.domain).front();
  bool has_intervals = false;
  result.intervals.for_each([&](const StatInterval& interval) {
    has_intervals = true;
    add_stat_interval(tracks, interval, origin);
  });
  if (!has_intervals && result.runs.empty())
    add_stat_interval(tracks, {0, window, result.counts, result.metrics, result.cpus}, origin);
  std::string name = "stat";
  if (result.program) {
    for (const std::string& word : result.program->words) name += ' ' + word;
  }
  for (size_t run = 0; run < result.runs.size(); ++run) {
    const StatInterval interval = interval_of_run(result, run);
    add_stat_interval(tracks, interval, origin);
    tracks.add_slice("Counted", saturating_add(origin, interval.start), interval.length, "stat",
                     fmt::format("{:.200} (run {})", name, run + 1), {});
  }
  if (window > 0 && result.runs.empty()) tracks.add_slice("Counted", origin, window, "stat", std::move(name), {});
  return std::move(tracks).finish();
}

}  // namespace rackgauge::timeline
