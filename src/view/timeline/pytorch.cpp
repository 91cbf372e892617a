// A PyTorch trace, which is in Chrome's trace event format.
#include <cmath>
#include <deque>
#include <unordered_set>

#include "base/input_file.h"
#include "base/json/codec.h"
#include "base/mix.h"
#include "base/units.h"
#include "result/chrome_trace.h"
#include "result/saved_file.h"
#include "view/timeline/input.h"

namespace rackgauge::timeline {
namespace {

// No trace that has wall-clock times is from before 2001.
constexpr Nanos kEarliestDate = 1'000'000'000 * kSecond;
// An event that reaches further than this from the trace's median start has a wrong time. One such event would shrink
// all the others to a point, and could make dates look like a clock of the trace's own.
constexpr Nanos kFarthestFromMedian = kMinute * 60 * 24 * 365;

// When an event happened, and where the file has it.
struct EventTime {
  Nanos start;
  Nanos end;
  size_t offset;
};

struct Event : EventTime {
  const std::string* category;
  const std::string* name;
  std::string arguments;  // Names and values, each ended by a zero.
};

struct FlowEvent : EventTime {
  uint64_t id;
};

struct CounterEvent : EventTime {
  double value;
  bool is_first;  // Of the values that one event gave to several counters.
};

// A B or E event.
struct SliceBound {
  size_t offset = 0;
  bool is_begin = false;
  bool is_lost = false;
  Nanos time = 0;
  const std::string* name = nullptr;
  size_t slice = 0;  // Of a sound begin.
};

struct Thread {
  std::string name;
  std::deque<Event> slices;
  std::deque<Event> instants;
  std::vector<SliceBound> bounds;
  std::vector<FlowEvent> flows;
};

struct Process {
  std::string name;
  std::string labels;
  std::map<std::string, Thread> threads;
  std::map<std::string, std::vector<CounterEvent>> counters;
};

// One string takes far less memory than a list of annotations, and a trace has millions of events.
std::string pack(const JsonValue& arguments) {
  std::string packed;
  for (const JsonValue& value : arguments.items) {
    for (const std::string& text : {value.key, value.type < JsonValue::Type::kArray ? value.text : to_json(value)})
      packed.append(text, 0, text.find('\0')).push_back('\0');
  }
  packed.shrink_to_fit();
  return packed;
}

std::vector<TraceWriter::Annotation> unpack(const std::string& packed) {
  std::vector<TraceWriter::Annotation> annotations;
  for (size_t at = 0; at < packed.size();) {
    const std::string_view name = &packed[at];
    annotations.push_back({name, &packed[at + name.size() + 1]});
    at += name.size() + annotations.back().value.size() + 2;
  }
  return annotations;
}

// Nests a thread's slices, which are sorted outermost first. A slice that only partly overlaps another gets a track
// beside it. `root` is mixed into the flow ids, so that no arrow joins two files.
void draw_thread(TraceWriter& writer, Track parent, const std::string& name, const Thread& thread, Track root) {
  const Track track = writer.add_track(parent, name);
  perfetto::TrackRegistry beside(writer);
  std::vector<Nanos> open;
  const auto close_until = [&](Nanos time) {
    for (; !open.empty() && open.back() <= time; open.pop_back()) writer.end(track, open.back());
  };
  auto flow = thread.flows.begin();
  for (size_t index = 0; index < thread.slices.size(); ++index) {
    const Event& slice = thread.slices[index];
    // A flow event belongs to the last slice to have begun. PyTorch gives it that slice's start as its time.
    const Nanos next = index + 1 < thread.slices.size() ? thread.slices[index + 1].start : kNever;
    std::vector<uint64_t> flows;
    for (; flow != thread.flows.end() && flow->start < next; ++flow) {
      if (flow->start >= slice.start && flow->start <= slice.end) flows.push_back(mix(mix(root) ^ flow->id));
    }
    close_until(slice.start);
    const bool nests = open.empty() || slice.end <= open.back();
    const Track own = nests ? track : beside.non_overlapping_track(parent, name, slice.start, slice.end);
    writer.begin(own, slice.start, *slice.category, *slice.name, unpack(slice.arguments), flows);
    nests ? open.push_back(slice.end) : writer.end(own, slice.end);
  }
  close_until(kNever);
  for (const Event& instant : thread.instants)
    writer.instant(track, instant.start, *instant.category, *instant.name, unpack(instant.arguments));
}

// An end belongs to the last slice to have begun. A lost bound has no time, but keeps its place in the file. Damage may
// also have hidden one, so after any an end that has a name goes by it.
void pair_bounds(Thread& thread, bool has_damage) {
  constexpr size_t kMostLostEnds = 64;
  if (std::ranges::any_of(thread.bounds, &SliceBound::is_lost)) {
    std::ranges::sort(thread.bounds, {}, &SliceBound::offset);
  } else {
    std::ranges::stable_sort(thread.bounds, {}, &SliceBound::time);
  }
  std::vector<const SliceBound*> open;
  for (const SliceBound& bound : thread.bounds) {
    if (bound.is_begin) {
      open.push_back(&bound);
      continue;
    }
    for (size_t depth = open.size(); depth > 0 && open.size() - depth <= kMostLostEnds; --depth) {
      const SliceBound& begin = *open[depth - 1];
      const bool are_sound = !begin.is_lost && !bound.is_lost;
      if (has_damage && are_sound && !bound.name->empty() && bound.name != begin.name) continue;
      if (are_sound) thread.slices[begin.slice].end = std::max(begin.time, bound.time);
      open.resize(depth - 1);
      break;
    }
  }
}

class EventsByThread {
 public:
  void add(const ChromeEvent& event) {
    const std::string& phase = event.ph.text;
    const std::string& name = event.name.text;
    const std::string& category = event.cat.text;
    const JsonValue& arguments = event.args;
    Process& process = processes_[event.pid.text];
    Thread& thread = process.threads[event.tid.text];
    if (phase == "M") {
      if (name == "process_name") process.name = arguments["name"].text;
      if (name == "process_labels") process.labels = arguments["labels"].text;
      if (name == "thread_name") thread.name = arguments["name"].text;
      return;
    }
    if (std::string_view("XBEiICstf").find(phase) == std::string_view::npos) {
      if (undrawn_++ == 0) first_undrawn_ = event.offset;
      return;
    }
    const EventTime time{event.start, event.start + event.length, event.offset};
    if (event.start != 0) starts_.push_back(event.start);
    if (phase == "s" || phase == "t" || phase == "f") {
      thread.flows.push_back({time, std::hash<std::string>()(category + ' ' + event.id.text)});
    } else if (phase == "C") {
      for (bool is_first = true; const JsonValue& argument : arguments.items) {
        if (const std::optional<double> value = parse_number<double>(argument.text); value && std::isfinite(*value))
          process.counters[fmt::format("{} {}", name, argument.key)].push_back(
              {time, *value, std::exchange(is_first, false)});
      }
    } else {
      if (phase == "B" || phase == "E")
        thread.bounds.push_back({event.offset, phase == "B", false, event.start, intern(name), thread.slices.size()});
      if (phase == "E") return;
      (phase == "X" || phase == "B" ? thread.slices : thread.instants)
          .push_back({time, intern(category.empty() ? "pytorch" : category), intern(name), pack(arguments)});
    }
  }

  // Adds the base time, which may follow the events in the file, and sorts them. Those whose times prove wrong are
  // taken out and counted.
  void finish(ChromeTrace& trace, ClockDomain& domain) {
    const Nanos median = take_median_start();
    const bool has_damage = trace.bad_events.count > 0;
    for (const auto& [offset, is_begin, pid, tid] : trace.lost_bounds)
      processes_[pid].threads[tid].bounds.push_back({offset, is_begin, true});
    const auto settle = [&](auto& events) {
      std::erase_if(events, [&](const auto& event) {
        // The profiler gives a time of zero to what it could not time.
        const bool is_untimed = event.start == 0 && trace.base_time != 0;
        if (!is_untimed && median - event.start <= kFarthestFromMedian && event.end - median <= kFarthestFromMedian)
          return false;
        if constexpr (requires { event.is_first; }) {
          if (!event.is_first) return true;
        }
        trace.bad_events.add(event.offset, event.start == 0 ? EventFault::kUntimed : EventFault::kFarOff);
        return true;
      });
      for (EventTime& event : events) {
        event.start = saturating_add(trace.base_time, event.start);
        event.end = saturating_add(trace.base_time, event.end);
        domain.cover(event.start, event.end);
      }
    };
    for (auto& [pid, process] : processes_) {
      for (auto& [name, values] : process.counters) settle(values);
      std::erase_if(process.counters, [](const auto& counter) { return counter.second.empty(); });
      for (auto& [tid, thread] : process.threads) {
        pair_bounds(thread, has_damage);
        settle(thread.slices);
        settle(thread.instants);
        settle(thread.flows);
        std::ranges::stable_sort(thread.slices, {},
                                 [](const Event& slice) { return std::pair(slice.start, -slice.end); });
        std::ranges::sort(thread.flows, {}, [](const FlowEvent& flow) { return std::pair(flow.start, flow.id); });
      }
    }
  }

  void draw(TraceWriter& writer, Track root) const {
    perfetto::TrackRegistry tracks(writer);
    for (const auto& [pid, process] : processes_) {
      const std::string title(trim(fmt::format("{} {} {}", process.name, pid, process.labels)));
      const auto parent = [&] { return title.empty() ? root : tracks.group(root, title); };
      for (const auto& [tid, thread] : process.threads) {
        if (thread.slices.empty() && thread.instants.empty()) continue;
        draw_thread(writer, parent(), !thread.name.empty() ? thread.name : tid.empty() ? "Marks" : tid, thread, root);
      }
      for (const auto& [name, values] : process.counters) {
        const Track track = writer.add_counter_track(parent(), name, "value");
        for (const CounterEvent& event : values) writer.count(track, event.start, event.value);
      }
    }
  }

  // Of phases that have no track here, such as asynchronous events and snapshots of objects.
  size_t undrawn() const { return undrawn_; }
  size_t first_undrawn() const { return first_undrawn_; }

 private:
  Nanos take_median_start() {
    std::vector<Nanos> starts = std::move(starts_);
    if (starts.empty()) return 0;
    const auto middle = starts.begin() + starts.size() / 2;
    std::ranges::nth_element(starts, middle);
    return *middle;
  }

  const std::string* intern(const std::string& text) { return &*texts_.insert(text).first; }

  std::map<std::string, Process> processes_;
  std::unordered_set<std::string> texts_;
  std::vector<Nanos> starts_;
  size_t undrawn_ = 0;
  size_t first_undrawn_ = 0;
};

// With the column, since many traces are one line.
std::string place_in(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return fmt::format("line {}, column {}", std::ranges::count(before, '\n') + 1, before.size() - before.rfind('\n'));
}

std::string describe_event_fault(EventFault fault) {
  switch (fault) {
    case EventFault::kSyntax:
      return "is not valid JSON";
    case EventFault::kUnfinished:
      return "does not end";
    case EventFault::kTooDeep:
      return fmt::format("is nested more than {} deep", kDeepestJson);
    case EventFault::kTooLarge:
      return "is larger than " + format_size(kLargestChromeEvent);
    case EventFault::kWrongType:
      return "does not have the structure of an event";
    case EventFault::kBadTime:
      return "has a time or duration that is missing, negative or out of range";
    case EventFault::kUntimed:
      return "was not timed by the profiler";
    case EventFault::kFarOff:
      break;
  }
  return "reaches more than a year from the others";
}

std::vector<std::string> trace_warnings(const std::string& file, std::string_view text, const ChromeTrace& trace,
                                        const EventsByThread& events) {
  std::vector<std::string> warnings;
  if (trace.is_cut_short)
    warnings.push_back(fmt::format("'{}' is cut short: the events before the cut are shown", file));
  if (const BadEvents& bad = trace.bad_events; bad.count > 0) {
    warnings.push_back(fmt::format("'{}': left out {}; the first, at {}, {}", file, counted(bad.count, "bad event"),
                                   place_in(text, bad.first_offset), describe_event_fault(bad.first_fault)));
  }
  if (events.undrawn() > 0) {
    warnings.push_back(fmt::format("'{}': left out {} of a kind that PyTorch does not write; the first is at {}", file,
                                   counted(events.undrawn(), "event"), place_in(text, events.first_undrawn())));
  }
  if (trace.bad_header) {
    warnings.push_back(
        fmt::format("'{}' is damaged outside its events, at {}", file, place_in(text, *trace.bad_header)));
  }
  if (trace.second_trace) {
    warnings.push_back(fmt::format("'{}': left out a second trace, at {}; keep each in a file of its own", file,
                                   place_in(text, *trace.second_trace)));
  }
  return warnings;
}

}  // namespace

Input pytorch_input(const SavedFile& file) {
  Input input;
  ClockDomain& domain = input.domains.emplace_back();
  const auto events = std::make_shared<EventsByThread>();
  file.with_bytes([&](std::string_view bytes) {
    const std::string_view text = utf8_text(bytes);
    ChromeTrace trace = read_chrome_trace(text, [&](const ChromeEvent& event) { events->add(event); });
    events->finish(trace, domain);
    if (trace.is_cut_short && domain.is_empty())
      throw file.error("is cut short before its first timed event", "copy it again, or repeat the run that wrote it");
    domain.host = trace.host_name;
    input.warnings = trace_warnings(file.name(), text, trace, *events);
  });
  domain.clock = domain.first >= kEarliestDate ? TimelineClock::kWall : TimelineClock::kOwn;
  if (domain.clock == TimelineClock::kOwn)
    domain.clock_note = "its times are not dates, and it has no baseTimeNanoseconds to convert them";
  input.draw = [events](TraceWriter& writer, std::span<const TrackGroup> groups) {
    events->draw(writer, groups.front().root);
  };
  return input;
}

}  // namespace rackgauge::timeline
