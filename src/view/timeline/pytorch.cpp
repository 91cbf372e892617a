// A PyTorch trace, which is in Chrome's trace event format.
#include <cmath>
#include <cstdlib>
#include <deque>
#include <limits>
#include <unordered_set>

#include "base/mix.h"
#include "view/perfetto/tracks.h"
#include "view/timeline/readers.h"

namespace rackgauge::timeline {
namespace {

// No trace that has wall-clock times is from before 2001.
constexpr Nanos kEarliestDate = 1'000'000'000 * kSecond;

// A trace's times are microseconds with three decimals. A date in nanoseconds takes 61 bits.
Nanos micros_at(const Json& event, std::string_view key) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  constexpr long double kFarthest = 4e15;
  const Json& value = member(event, key);
  long double micros = 0;
  char* end = nullptr;
  if (value.is_string()) micros = std::strtold(value.get_ref<const std::string&>().c_str(), &end);
  if (end == nullptr || *end != '\0' || std::isnan(micros)) micros = optional_at<double>(event, key).value_or(0);
  return std::llround(std::clamp(micros, -kFarthest, kFarthest) * kMicrosecond);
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

std::string pack(const Json& arguments) {
  std::string packed;
  for (const auto& [name, value] : arguments.items()) {
    for (const std::string& text : {name, text_of(value)}) packed.append(text, 0, text.find('\0')).push_back('\0');
  }
  packed.shrink_to_fit();
  return packed;
}

std::vector<TraceWriter::Note> unpack(const std::string& packed) {
  std::vector<TraceWriter::Note> notes;
  for (size_t at = 0; at < packed.size();) {
    const std::string_view name = &packed[at];
    const TraceWriter::Note& note = notes.emplace_back(TraceWriter::Note{name, &packed[at + name.size() + 1]});
    at += name.size() + note.value.size() + 2;
  }
  return notes;
}

// Nests a thread's slices, which come outermost first. One that only partly overlaps another gets a track beside it.
// `root` keeps the arrows of different files apart.
void draw_thread(TraceWriter& writer, Track parent, const std::string& name, const Thread& thread, Track root) {
  const Track track = writer.add_track(parent, name);
  rgp::Tracks beside(writer);
  std::vector<Nanos> open;
  const auto close_until = [&](Nanos time) {
    for (; !open.empty() && open.back() <= time; open.pop_back()) writer.end(track, open.back());
  };
  auto flow = thread.flows.begin();
  for (size_t index = 0; index < thread.slices.size(); ++index) {
    const Event& slice = thread.slices[index];
    // An arrow belongs to the last slice to have begun. PyTorch puts it at that slice's start.
    const Nanos next = index + 1 < thread.slices.size() ? thread.slices[index + 1].start : kNever;
    std::vector<uint64_t> flows;
    for (; flow != thread.flows.end() && flow->first < next; ++flow) {
      if (flow->first >= slice.start && flow->first <= slice.end) flows.push_back(mix(mix(root) ^ flow->second));
    }
    close_until(slice.start);
    const bool nests = open.empty() || slice.end <= open.back();
    const Track own = nests ? track : beside.free_track(parent, name, slice.start, slice.end);
    writer.begin(own, slice.start, *slice.category, *slice.name, unpack(slice.arguments), flows);
    nests ? open.push_back(slice.end) : writer.end(own, slice.end);
  }
  close_until(kNever);
  for (const Event& instant : thread.instants)
    writer.instant(track, instant.start, *instant.category, *instant.name, unpack(instant.arguments));
}

class Events {
 public:
  explicit Events(Nanos base) : base_(base) {}

  void add(const Json& event, Part& part) {
    const std::string phase = text_of(member(event, "ph"));
    const std::string name = text_of(member(event, "name"));
    const Json& arguments = member(event, "args");
    Process& process = processes_[text_of(member(event, "pid"))];
    Thread& thread = process.threads[text_of(member(event, "tid"))];
    if (phase == "M") {
      if (name == "process_name") process.name = text_of(member(arguments, "name"));
      if (name == "process_labels") process.labels = text_of(member(arguments, "labels"));
      if (name == "thread_name") thread.name = text_of(member(arguments, "name"));
      return;
    }
    // The profiler gives a time of zero to what it could not time.
    const Nanos since_base = micros_at(event, "ts");
    if (phase.size() != 1 || std::string_view("XBEiICstf").find(phase) == std::string_view::npos ||
        !event.contains("ts") || (since_base <= 0 && base_ != 0)) {
      ++left_out_;
      return;
    }
    const Nanos start = plus(base_, since_base);
    const Nanos end = plus(start, std::max<Nanos>(micros_at(event, "dur"), 0));
    part.cover(start, end);
    const std::string category = text_of(member(event, "cat"));
    if (phase == "s" || phase == "t" || phase == "f") {
      thread.flows.emplace_back(start, std::hash<std::string>()(category + ' ' + text_of(member(event, "id"))));
    } else if (phase == "C") {
      for (const auto& [key, value] : arguments.items()) {
        if (value.is_number())
          process.counters[fmt::format("{} {}", name, key)].emplace_back(start, value.get<double>());
      }
    } else if (phase == "E") {
      end_slice(thread, start);
    } else {
      if (phase == "B") thread.begun.push_back(thread.slices.size());
      (phase == "X" || phase == "B" ? thread.slices : thread.instants)
          .push_back({start, end, shared(category.empty() ? "pytorch" : category), shared(name), pack(arguments)});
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
    rgp::Tracks tracks(writer);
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
  const std::string* shared(const std::string& text) { return &*texts_.insert(text).first; }

  static void end_slice(Thread& thread, Nanos time) {
    if (thread.begun.empty()) return;
    Event& slice = thread.slices[thread.begun.back()];
    slice.end = std::max(slice.start, time);
    thread.begun.pop_back();
  }

  Nanos base_;
  std::map<std::string, Process> processes_;
  std::unordered_set<std::string> texts_;
  size_t left_out_ = 0;
};

}  // namespace

Input read_pytorch(const SharedFile& file) {
  const Json& document = file->document();
  Part part{file->name(), "pytorch", text_of(member(document, "host_name"))};
  const auto events = std::make_shared<Events>(whole_at(document, "baseTimeNanoseconds").value_or(0));
  std::ignore = file->for_each_record([&](const Json& event) { events->add(event, part); });
  events->sort();
  part.clock = part.first >= kEarliestDate ? Part::kWall : Part::kOwn;
  if (part.clock == Part::kOwn)
    part.remark = "its times are not dates, and it has no baseTimeNanoseconds to make them so";
  Input input{{part}};
  if (events->left_out() > 0) {
    input.warnings.push_back(fmt::format("'{}': left out {} without a time, or of a kind that PyTorch does not write",
                                         file->name(), counted(events->left_out(), "event")));
  }
  input.draw = [events](TraceWriter& writer, std::span<const Place> places) {
    events->draw(writer, places.front().root);
  };
  return input;
}

}  // namespace rackgauge::timeline
