// The results of bench and stat: windows of time, with intervals inside them.
#include "base/units.h"
#include "rgp/time_map.h"
#include "view/perfetto/tracks.h"
#include "view/timeline/readers.h"

namespace rackgauge::timeline {
namespace {

using Notes = std::vector<TraceWriter::Note>;

Nanos seconds_at(const Json& object, std::string_view key) {
  return rgp::to_nanos(optional_at<double>(object, key).value_or(0) * kSecond);
}

std::string text_at(const Json& object, std::string_view key) { return text_of(member(object, key)); }

void add_notes(Notes& notes, const Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (!member(object, key).empty()) notes.push_back({key, text_at(object, key)});
  }
}

// Each window's start, on the best clock that they all have. A time of zero was not recorded.
std::vector<Nanos> starts_of(std::span<const Json* const> windows, Part& part) {
  const auto all_have = [&](const char* key) {
    return std::ranges::all_of(windows, [&](const Json* window) { return whole_at(*window, key).value_or(0) > 0; });
  };
  const bool has_wall = all_have("start_unix_ns");
  part.clock = all_have("start_monotonic_ns") ? Part::kMonotonic : has_wall ? Part::kWall : Part::kOwn;
  if (part.clock == Part::kOwn) part.remark = "it does not say when it was measured";
  std::vector<Nanos> starts;
  Nanos next = 0;
  for (const Json* window : windows) {
    const Nanos monotonic = whole_at(*window, "start_monotonic_ns").value_or(0);
    const Nanos wall = whole_at(*window, "start_unix_ns").value_or(0);
    if (part.clock == Part::kMonotonic && has_wall) part.moments.push_back({monotonic, wall});
    starts.push_back(plus(0, part.clock == Part::kMonotonic ? monotonic : part.clock == Part::kWall ? wall : next));
    next = plus(next, seconds_at(*window, "window_s"));
  }
  return starts;
}

// Gathers slices and counters in any order.
class Drawing {
 public:
  void add_slice(std::string track, Nanos start, Nanos length, const char* category, std::string name, Notes notes) {
    const Nanos end = plus(start, std::max<Nanos>(length, 0));
    part.cover(start, end);
    slices_.push_back({std::move(track), start, end, category, std::move(name), std::move(notes)});
  }

  void add_level(const std::string& group, const std::string& name, const std::string& unit, Nanos start, Nanos end,
                 std::optional<double> value) {
    if (!value) return;
    part.cover(start, end);
    Counter& counter = counters_[{group, name}];
    counter.unit = unit;
    counter.levels.push_back({start, end, *value});
  }

  Input finish() && {
    std::ranges::stable_sort(slices_, {}, &Slice::start);
    for (auto& [name, counter] : counters_) std::ranges::stable_sort(counter.levels, {}, &Level::start);
    Input input{{part}};
    input.draw = [drawing = std::make_shared<Drawing>(std::move(*this))](TraceWriter& writer,
                                                                         std::span<const Place> places) {
      drawing->draw(writer, places.front().root);
    };
    return input;
  }

  Part part;

 private:
  struct Slice {
    std::string track;
    Nanos start;
    Nanos end;
    const char* category;
    std::string name;
    Notes notes;
  };
  struct Level {
    Nanos start;
    Nanos end;
    double value;
  };
  struct Counter {
    std::string unit;
    std::vector<Level> levels;
  };

  void draw(TraceWriter& writer, Track root) const {
    rgp::Tracks tracks(writer);
    for (const Slice& slice : slices_) {
      writer.slice(tracks.free_track(root, slice.track, slice.start, slice.end), slice.start, slice.end, slice.category,
                   slice.name, slice.notes);
    }
    for (const auto& [names, counter] : counters_) {
      const Track track = tracks.counter(tracks.group(root, names.first), names.second, counter.unit);
      const std::vector<Level>& levels = counter.levels;
      for (size_t index = 0; index < levels.size(); ++index) {
        writer.count(track, levels[index].start, levels[index].value);
        // A viewer would carry the last value on through time that was not measured.
        if (index + 1 == levels.size() || levels[index + 1].start > plus(levels[index].end, kMicrosecond))
          writer.count(track, levels[index].end, 0);
      }
    }
  }

  std::vector<Slice> slices_;
  std::map<std::pair<std::string, std::string>, Counter> counters_;
};

void add_step(Drawing& drawing, const Json& step, Nanos start, std::string_view title) {
  const std::optional<double> rate = optional_at<double>(step, "target_ops_per_s");
  Notes notes;
  add_notes(notes, step, {"role", "repeat", "ops", "unsent_ops", "ops_per_s", "bytes_per_s", "flags"});
  add_notes(notes, member(step, "tail"), {"verdict", "shares"});
  for (const auto& [key, name] : {std::pair("p50", "p50_ns"), {"p99", "p99_ns"}, {"max", "max_ns"}}) {
    if (std::string value = text_at(member(step, "response_ns"), key); !value.empty())
      notes.push_back({name, std::move(value)});
  }
  if (std::string error = text_at(member(step, "server_clock"), "error_ns"); !error.empty())
    notes.push_back({"server_clock_error_ns", std::move(error)});
  drawing.add_slice("Steps", start, seconds_at(step, "window_s"), "step",
                    fmt::format("{}: {}, {}, {}", title, format_size(whole_at(step, "size_bytes").value_or(0)),
                                counted(whole_at(step, "threads").value_or(1), "thread"),
                                rate ? format_rate(*rate) + "/s" : "unpaced"),
                    std::move(notes));
}

void add_tail(Drawing& drawing, const Json& tail, Nanos origin) {
  for (const Json& stall : member(tail, "stalls")) {
    const std::string cause = text_at(stall, "cause");
    Notes notes;
    add_notes(notes, stall, {"worker"});
    drawing.add_slice("Stalls of the " + cause, plus(origin, seconds_at(stall, "start_s")),
                      whole_at(stall, "length_ns").value_or(0), "stall", cause + ' ' + text_at(stall, "kind"),
                      std::move(notes));
  }
  for (const Json& operation : member(tail, "slowest")) {
    const Nanos length = whole_at(operation, "response_ns").value_or(0);
    Notes notes;
    add_notes(notes, operation, {"worker", "cause", "lag_ns"});
    drawing.add_slice("Slowest operations", plus(origin, seconds_at(operation, "due_s")), length, "slow-operation",
                      fmt::format("{} ({})", format_time(length), text_at(operation, "cause")), std::move(notes));
  }
}

void add_counters(Drawing& drawing, const std::string& end_name, const Json& counters, Nanos start, Nanos end) {
  const std::string group = "Counters of the " + end_name;
  for (const auto& [name, value] : counters.items()) {
    if (value.is_number()) {
      drawing.add_level(group, fmt::format("{} {}", end_name, name), name.ends_with("_ns") ? "ns/s" : "/s", start, end,
                        value.get<double>() / to_seconds(end - start));
    }
  }
  const Json& metrics = member(counters, "metrics");
  for (const auto& [name, value] : metrics.items())
    drawing.add_level(group, fmt::format("{} metric {}", end_name, name), "value", start, end,
                      optional_at<double>(metrics, name));
}

void add_intervals(Drawing& drawing, const Json& step, Nanos origin) {
  const Json& intervals = member(step, "intervals");
  for (size_t index = 0; index < intervals.size(); ++index) {
    const Json& interval = intervals.at(index);
    const Nanos start = plus(origin, seconds_at(interval, "start_s"));
    const Nanos next =
        index + 1 < intervals.size() ? seconds_at(intervals.at(index + 1), "start_s") : seconds_at(step, "window_s");
    const Nanos length = seconds_at(interval, "length_s");
    const Nanos end = length > 0 ? plus(start, length) : plus(origin, next);
    if (end <= start) continue;
    if (const std::optional<double> ops = optional_at<double>(interval, "ops"))
      drawing.add_level("Intervals", "Rate", "ops/s", start, end, *ops / to_seconds(end - start));
    drawing.add_level("Intervals", "Response p99", "ns", start, end, optional_at<double>(interval, "p99_ns"));
    drawing.add_level("Intervals", "Response max", "ns", start, end, optional_at<double>(interval, "max_ns"));
    for (const char* name : {"client", "server"})
      add_counters(drawing, name, member(member(interval, "counters"), name), start, end);
  }
}

Input with_status(Input input, const saved::File& file) {
  const std::string status = text_at(file.document(), "status");
  if (status == "failed" || status == "interrupted") {
    input.warnings.push_back(fmt::format("'{}' is of a run that {}; what it measured is shown", file.name(),
                                         status == "failed" ? "failed" : "was interrupted"));
  }
  return input;
}

}  // namespace

Input read_bench(const SharedFile& file) {
  const Json& document = file->document();
  std::vector<const Json*> steps;
  for (const Json& step : document.at("steps").get_ref<const Json::array_t&>()) steps.push_back(&step);
  const size_t finished = steps.size();
  if (const Json& unfinished = member(document, "unfinished_step"); !unfinished.is_null()) steps.push_back(&unfinished);
  Drawing drawing;
  drawing.part = part_of(*file, document);
  const std::vector<Nanos> starts = starts_of(steps, drawing.part);
  for (size_t index = 0; index < steps.size(); ++index) {
    add_step(drawing, *steps[index], starts[index],
             index < finished ? fmt::format("step {}", index + 1) : "unfinished step");
    add_tail(drawing, member(*steps[index], "tail"), starts[index]);
    add_intervals(drawing, *steps[index], starts[index]);
  }
  return with_status(std::move(drawing).finish(), *file);
}

Input read_stat(const SharedFile& file) {
  const Json& document = file->document();
  Drawing drawing;
  drawing.part = part_of(*file, document);
  const Nanos origin = starts_of(std::array{&document}, drawing.part).front();
  const auto add_sample = [&](const Json& sample, Nanos start, Nanos length) {
    if (length <= 0) return;
    for (const bool is_count : {true, false}) {
      for (const Json& figure : member(sample, is_count ? "counts" : "metrics")) {
        std::optional<double> value = optional_at<double>(figure, "value");
        if (value && is_count) *value /= to_seconds(length);
        const std::string unit = text_at(figure, "unit") + (is_count ? "/s" : "");
        drawing.add_level(is_count ? "Counts" : "Metrics", text_at(figure, "name"), unit.empty() ? "value" : unit,
                          start, plus(start, length), value);
      }
    }
  };
  bool has_intervals = false;
  std::ignore = file->for_each_record([&](const Json& interval) {
    has_intervals = true;
    add_sample(interval, plus(origin, seconds_at(interval, "start_s")), seconds_at(interval, "length_s"));
  });
  const Nanos window = seconds_at(document, "window_s");
  if (!has_intervals) add_sample(document, origin, window);
  std::string name = "stat";
  for (const Json& word : member(member(document, "command"), "words")) name += ' ' + text_of(word);
  if (window > 0) drawing.add_slice("Counted", origin, window, "stat", std::move(name), {});
  return with_status(std::move(drawing).finish(), *file);
}

}  // namespace rackgauge::timeline
