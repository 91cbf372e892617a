// A PyTorch trace, which is in Chrome's trace event format.
#include <cmath>
#include <cstdlib>
#include <deque>
#include <unordered_set>

#include "base/json/codec.h"
#include "base/mix.h"
#include "result/saved_file.h"
#include "view/timeline/input.h"

namespace rackgauge::timeline {
namespace {

// No trace that has wall-clock times is from before 2001.
constexpr Nanos kEarliestDate = 1'000'000'000 * kSecond;

// Chrome's names. Writers differ in which of these are numbers and which are strings.
struct ChromeEvent {
  JsonValue ph, name, cat, pid, tid, id, ts, dur, args;
  RACKGAUGE_FIELDS(ph, name, cat, pid, tid, id, ts, dur, args)
};

struct ChromeTrace {
  JsonValue host_name;
  JsonValue base_ns;
  Rows<ChromeEvent> events;
  RACKGAUGE_FIELDS(host_name, keyed("baseTimeNanoseconds", base_ns), keyed("traceEvents", events))
};

// A time in `unit`, which may have a fraction; 0 if it is no number. A date in nanoseconds takes 61 bits, which a
// double does not have.
Nanos parse_trace_time(const JsonValue& time, Nanos unit) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  constexpr long double kFarthest = 4e18;
  char* end = nullptr;
  const long double number = std::strtold(time.text.c_str(), &end);
  return *end != '\0' || std::isnan(number) ? 0 : std::llround(std::clamp(number * unit, -kFarthest, kFarthest));
}

struct Event {
  Nanos start;
  Nanos end;
  const std::string* category;
  const std::string* name;
  std::string arguments;  // Names and values, each ended by a zero.
};

struct Thread {
  std::string name;
  std::deque<Event> slices;
  std::deque<Event> instants;
  std::vector<size_t> begun;
  std::vector<std::pair<Nanos, uint64_t>> flows;
};

struct Process {
  std::string name;
  std::string labels;
  std::map<std::string, Thread> threads;
  std::map<std::string, std::vector<std::pair<Nanos, double>>> counters;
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
    for (; flow != thread.flows.end() && flow->first < next; ++flow) {
      if (flow->first >= slice.start && flow->first <= slice.end) flows.push_back(mix(mix(root) ^ flow->second));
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

class EventsByThread {
 public:
  explicit EventsByThread(Nanos base) : base_(base) {}

  void add(const ChromeEvent& event, ClockDomain& domain) {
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
    // The profiler gives a time of zero to what it could not time.
    const Nanos since_base = parse_trace_time(event.ts, kMicrosecond);
    if (phase.size() != 1 || std::string_view("XBEiICstf").find(phase) == std::string_view::npos ||
        event.ts.is_null() || (since_base <= 0 && base_ != 0)) {
      ++left_out_;
      return;
    }
    const Nanos start = saturating_add(base_, since_base);
    const Nanos end = saturating_add(start, std::max<Nanos>(parse_trace_time(event.dur, kMicrosecond), 0));
    domain.cover(start, end);
    if (phase == "s" || phase == "t" || phase == "f") {
      thread.flows.emplace_back(start, std::hash<std::string>()(category + ' ' + event.id.text));
    } else if (phase == "C") {
      for (const JsonValue& argument : arguments.items) {
        if (const std::optional<double> value = argument.number())
          process.counters[fmt::format("{} {}", name, argument.key)].emplace_back(start, *value);
      }
    } else if (phase == "E") {
      if (thread.begun.empty()) return;
      Event& slice = thread.slices[thread.begun.back()];
      slice.end = std::max(slice.start, start);
      thread.begun.pop_back();
    } else {
      if (phase == "B") thread.begun.push_back(thread.slices.size());
      (phase == "X" || phase == "B" ? thread.slices : thread.instants)
          .push_back({start, end, intern(category.empty() ? "pytorch" : category), intern(name), pack(arguments)});
    }
  }

  void sort() {
    for (auto& [pid, process] : processes_) {
      for (auto& [tid, thread] : process.threads) {
        std::ranges::stable_sort(thread.slices, {},
                                 [](const Event& slice) { return std::pair(slice.start, -slice.end); });
        std::ranges::sort(thread.flows);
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
        for (const auto& [time, value] : values) writer.count(track, time, value);
      }
    }
  }

  size_t left_out() const { return left_out_; }

 private:
  const std::string* intern(const std::string& text) { return &*texts_.insert(text).first; }

  Nanos base_;
  std::map<std::string, Process> processes_;
  std::unordered_set<std::string> texts_;
  size_t left_out_ = 0;
};

}  // namespace

Input pytorch_input(const SavedFile& file) {
  ChromeTrace trace;
  file.read_into(json_type<ChromeTrace>(), &trace);
  ClockDomain domain{trace.host_name.text};
  const auto events = std::make_shared<EventsByThread>(parse_trace_time(trace.base_ns, 1));
  trace.events.for_each([&](const ChromeEvent& event) { events->add(event, domain); });
  events->sort();
  domain.clock = domain.first >= kEarliestDate ? TimelineClock::kWall : TimelineClock::kOwn;
  if (domain.clock == TimelineClock::kOwn)
    domain.clock_note = "its times are not dates, and it has no baseTimeNanoseconds to make them so";
  Input input{{domain}};
  if (events->left_out() > 0) {
    input.warnings.push_back(fmt::format("'{}': left out {} without a time, or of a kind that PyTorch does not write",
                                         file.name(), counted(events->left_out(), "event")));
  }
  input.draw = [events](TraceWriter& writer, std::span<const TrackGroup> groups) {
    events->draw(writer, groups.front().root);
  };
  return input;
}

}  // namespace rackgauge::timeline
