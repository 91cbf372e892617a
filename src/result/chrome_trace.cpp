#include "result/chrome_trace.h"

#include <cmath>
#include <cstdlib>
#include <cstring>

#include "base/json/codec.h"
#include "base/text.h"
#include "base/wait.h"

namespace rackgauge {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
// A power cut may have left zeros at a file's end.
constexpr std::string_view kPadding(" \t\r\n\0", 5);
constexpr std::string_view kJsonBlanks = " \t\r\n";
constexpr std::string_view kEventSeparators = " \t\r\n,";
// How many places are tried as the list's start, and as its end. Each try may read the whole text.
constexpr int kMostListTries = 8;

struct ChromeHeader {
  JsonValue host_name;
  JsonValue base_time;
  RACKGAUGE_FIELDS(host_name, keyed("baseTimeNanoseconds", base_time))
};

size_t skip_over(std::string_view text, size_t at, std::string_view letters) {
  return std::min(text.find_first_not_of(letters, at), text.size());
}

// Where the value of the next `key` begins, found without parsing. The key is given with its quotes.
size_t find_value(std::string_view text, std::string_view key, size_t at = 0) {
  while (at < text.size()) {
    // A trace is full of quotes, at each of which find() would stop.
    const void* found = memmem(&text[at], text.size() - at, key.data(), key.size());
    if (found == nullptr) break;
    at = skip_over(text, static_cast<const char*>(found) - text.data() + key.size(), kJsonBlanks);
    if (text.substr(at).starts_with(':')) return skip_over(text, at + 1, kJsonBlanks);
  }
  return kNowhere;
}

// The same, for a value that begins with `opening`.
size_t find_value_with(std::string_view text, std::string_view key, char opening, size_t at = 0) {
  at = find_value(text, key, at);
  while (at != kNowhere && !text.substr(at).starts_with(opening)) at = find_value(text, key, at);
  return at;
}

size_t find_event_list(std::string_view text, size_t at = 0) {
  return find_value_with(text, R"("traceEvents")", '[', at);
}

// Each event has one phase, so these count the events in text that cannot be parsed.
size_t count_phases(std::string_view text) {
  size_t count = 0;
  for (size_t at = 0; (at = find_value(text, R"("ph")", at)) != kNowhere;) ++count;
  return count;
}

// A number of `unit`s, or a string that holds one. None if it is negative, or would be a date after 2096. A date in
// nanoseconds takes 61 bits, which a double does not have.
std::optional<Nanos> parse_trace_time(const JsonValue& time, Nanos unit) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  constexpr long double kLatest = 4e18;
  const std::string_view digits = trim(time.text);
  if (digits.empty() || digits.find_first_not_of("0123456789.eE+-") != kNowhere) return std::nullopt;
  char* end = nullptr;
  const long double nanos = std::strtold(time.text.c_str(), &end) * unit;
  if (end != digits.data() + digits.size() || nanos < 0 || nanos > kLatest) return std::nullopt;
  return std::llround(nanos);
}

// Checks the types of an event's keys, and fills in its times.
std::optional<EventFault> complete_event(ChromeEvent& event) {
  using Type = JsonValue::Type;
  for (const JsonValue* label : {&event.name, &event.cat, &event.pid, &event.tid, &event.id}) {
    if (label->type >= Type::kArray || label->type == Type::kBoolean) return EventFault::kWrongType;
  }
  if (event.ph.type != Type::kString || event.ph.text.size() != 1 ||
      (!event.args.is_null() && event.args.type != Type::kObject)) {
    return EventFault::kWrongType;
  }
  if (event.ph.text == "M") return std::nullopt;
  const std::optional<Nanos> start = parse_trace_time(event.ts, kMicrosecond);
  const std::optional<Nanos> length = event.ph.text == "X" ? parse_trace_time(event.dur, kMicrosecond) : 0;
  if (!start || !length) return EventFault::kBadTime;
  event.start = *start;
  event.length = *length;
  return std::nullopt;
}

class ChromeTraceReader {
 public:
  ChromeTraceReader(std::string_view text, const std::function<void(const ChromeEvent&)>& take)
      : text_(text.substr(0, text.find_last_not_of(kPadding) + 1)), take_(take) {}

  ChromeTrace read() && {
    const size_t first = skip_over(text_, 0, kPadding);
    is_bare_ = holds(first, "[");
    const size_t list = is_bare_ ? first : read_header(first);
    if (list != kNowhere) read_events(list + 1);
    if (header_.host_name.type == JsonValue::Type::kString) trace_.host_name = header_.host_name.text;
    return std::move(trace_);
  }

 private:
  // The text from event.offset to `end`, if it is a JSON object. Otherwise `fault` says why not.
  struct Object {
    ChromeEvent event;
    size_t end = 0;
    std::optional<EventFault> fault;
  };

  bool holds(size_t at, std::string_view letters) const {
    return at < text_.size() && letters.find(text_[at]) != kNowhere;
  }

  void note_bad_header(size_t at) { trace_.bad_header = std::min(trace_.bad_header.value_or(at), at); }

  // `at` is where the keys were found.
  void keep_header(const ChromeHeader& keys, size_t at) {
    if (!keys.host_name.is_null()) header_.host_name = keys.host_name;
    if (keys.base_time.is_null()) return;
    header_.base_time = keys.base_time;
    const std::optional<Nanos> base_time = parse_trace_time(keys.base_time, 1);
    if (!base_time) note_bad_header(at + keys.base_time.offset - 1);
    trace_.base_time = base_time.value_or(0);
  }

  // Takes the keys that are still missing from text that is not JSON.
  void salvage_header(size_t from, size_t to) {
    const auto value_of = [&](std::string_view key) {
      JsonValue value;
      const size_t at = find_value(text_.substr(0, to), key, from);
      const size_t end = at == kNowhere ? kNowhere : text_.find_first_of(",}\n", at);
      // A number at the very end may have lost digits.
      if (end == kNowhere) return value;
      try {
        value = from_json<JsonValue>(text_.substr(at, end - at));
        value.offset = at - from + 1;
      } catch (const JsonError&) {
        note_bad_header(at);
      }
      return value;
    };
    keep_header({header_.host_name.is_null() ? value_of(R"("host_name")") : JsonValue(),
                 header_.base_time.is_null() ? value_of(R"("baseTimeNanoseconds")") : JsonValue()},
                from);
  }

  // Reads the keys before the list of events, and returns where that opens.
  size_t read_header(size_t first) {
    size_t list = find_event_list(text_);
    for (int tries = 1; list != kNowhere; ++tries) {
      try {
        keep_header(from_json<ChromeHeader>(fmt::format("{}[]}}", text_.substr(first, list - first))), first);
        break;
      } catch (const JsonError& error) {
        // If the brace did not close the header, this list may be within one of its values.
        const bool may_be_nested = error.offset > list - first && tries < kMostListTries;
        const size_t next = may_be_nested ? find_event_list(text_, list) : kNowhere;
        if (next == kNowhere) {
          note_bad_header(std::min(first + error.offset - 1, list));
          salvage_header(first, list);
          break;
        }
        list = next;
      }
    }
    return list;
  }

  // Whether the bracket at `at` closes the list, with healthy keys after it. If so, they are read.
  bool read_trailer(size_t at) {
    const size_t next = skip_over(text_, at + 1, kEventSeparators);
    if (is_bare_) return next == text_.size();
    if (!holds(next, "\"}") || trailer_tries_++ >= kMostListTries) return false;
    try {
      ChromeHeader keys;
      const size_t length = read_json_prefix(fmt::format("{{{}", text_.substr(next)), json_type<ChromeHeader>(), &keys);
      const size_t more = skip_over(text_, next - 1 + length, kJsonBlanks);
      if (more < text_.size() && find_event_list(text_, more) == kNowhere) return false;
      if (more < text_.size()) trace_.second_trace = more;
      keep_header(keys, next - 1);
      return true;
    } catch (const JsonError&) {
      return false;
    }
  }

  Object parse_object(size_t at) const {
    stop_if_interrupted();
    Object object;
    object.event.offset = at;
    const std::string_view window = text_.substr(at, kLargestChromeEvent);
    if (!window.starts_with('{')) {
      object.fault = EventFault::kWrongType;
      return object;
    }
    try {
      ChromeEventKeys& keys = object.event;
      object.end = at + read_json_prefix(window, json_type<ChromeEventKeys>(), &keys);
      // An event that leaves a list open takes in all later events, and is closed by the trace's own brackets.
      if (!is_bare_ && object.end == text_.size() && count_phases(window) > 1) object.fault = EventFault::kUnfinished;
    } catch (const JsonError& error) {
      const bool reaches_end = at + window.size() == text_.size();
      object.fault = error.fault == JsonError::Fault::kTooDeep    ? EventFault::kTooDeep
                     : error.fault != JsonError::Fault::kCutShort ? EventFault::kSyntax
                     : reaches_end                                ? EventFault::kUnfinished
                                                                  : EventFault::kTooLarge;
    }
    return object;
  }

  // Whether the object is the value of a key, such as an argument of a damaged event.
  bool is_member(const Object& object) const {
    return holds(text_.find_last_not_of(kJsonBlanks, object.event.offset - 1), ":") &&
           holds(skip_over(text_, object.end, kEventSeparators), "\"}");
  }

  // The first healthy object after `at` that has a phase. Damage leaves quotes and brackets unpaired, so every brace is
  // tried. The time stays linear: a try that reads a byte is still open there, and at most kDeepestJson can be.
  std::optional<Object> find_next_event(size_t at) const {
    while ((at = text_.find('{', at + 1)) != kNowhere) {
      if (!holds(skip_over(text_, at + 1, kJsonBlanks), "\"")) continue;
      Object object = parse_object(at);
      if (!object.fault && !object.event.ph.is_null() && !is_member(object)) return object;
    }
    return std::nullopt;
  }

  void note_lost_bound(size_t from, size_t to) {
    const std::string_view event = text_.substr(from, to - from);
    const auto value_of = [&](std::string_view key) {
      std::string_view value = event.substr(std::min(find_value(event, key), event.size()));
      const bool is_string = value.starts_with('"');
      value.remove_prefix(is_string ? 1 : 0);
      return std::string(value.substr(0, value.find_first_of(is_string ? "\"" : ",} \t\r\n")));
    };
    if (const std::string phase = value_of(R"("ph")"); phase == "B" || phase == "E")
      trace_.lost_bounds.push_back({from, phase == "B", value_of(R"("pid")"), value_of(R"("tid")")});
  }

  // Counts the events between `from` and `to`, where none is healthy.
  void count_damage(size_t from, size_t to, EventFault fault) {
    const std::string_view damage = text_.substr(from, to - from);
    const size_t phases = count_phases(damage);
    const bool is_trailer = !is_bare_ && to == text_.size() && holds(from, "]") && phases == 0;
    // A stray brace ends an event early. The event has then been counted, and this is the rest of it.
    const bool is_rest = last_was_bad_ && !holds(from, "{") && damage.find('}') != kNowhere;
    const bool is_between_lists = damage.find_first_not_of(" \t\r\n,[]") == kNowhere;
    if (phases == 1) note_lost_bound(from, to);
    if (is_trailer && text_.ends_with('}')) note_bad_header(from);
    if (phases > 0 || !(is_trailer || is_rest || is_between_lists))
      trace_.bad_events.add(from, fault, std::max<size_t>(phases, 1));
  }

  void take_event(Object& object) {
    // Some writers put a comma after every event, and make the list valid with an empty one.
    if (skip_over(text_, object.event.offset + 1, kJsonBlanks) + 1 == object.end) return;
    const std::optional<EventFault> fault = complete_event(object.event);
    last_was_bad_ = fault.has_value();
    if (!fault) return take_(object.event);
    trace_.bad_events.add(object.event.offset, *fault);
    note_lost_bound(object.event.offset, object.end);
  }

  void read_events(size_t at) {
    size_t last_start = at;
    bool is_closed = false;
    while ((at = skip_over(text_, at, kEventSeparators)) < text_.size()) {
      if (holds(at, "]") && read_trailer(at)) return;
      last_start = at;
      std::optional<Object> object = parse_object(at);
      const std::optional<EventFault> fault = object->fault;
      if (fault) {
        object = find_next_event(at);
        count_damage(at, object ? object->event.offset : text_.size(), *fault);
      }
      if (!object) {
        is_closed = fault != EventFault::kUnfinished && text_.ends_with('}') && text_.find(']', at) != kNowhere;
        break;
      }
      take_event(*object);
      at = object->end;
    }
    if (is_bare_) return;
    trace_.is_cut_short = !is_closed;
    salvage_header(last_start, text_.size());
  }

  std::string_view text_;
  const std::function<void(const ChromeEvent&)>& take_;
  bool is_bare_ = false;
  bool last_was_bad_ = false;
  int trailer_tries_ = 0;
  ChromeHeader header_;
  ChromeTrace trace_;
};

}  // namespace

void BadEvents::add(size_t offset, EventFault fault, size_t events) {
  if (count == 0 || offset < first_offset) {
    first_offset = offset;
    first_fault = fault;
  }
  count += events;
}

bool is_chrome_trace(std::string_view text) {
  text.remove_prefix(skip_over(text, 0, kPadding));
  if (text.starts_with('[')) return find_value_with(text, R"("ph")", '"') != kNowhere;
  // Our own files name their schema first, which spares a search through all the rest.
  return text.starts_with('{') && FileKind::of_contents(text.substr(0, kKindBytes)) == FileKind::json("") &&
         find_event_list(text) != kNowhere;
}

ChromeTrace read_chrome_trace(std::string_view text, const std::function<void(const ChromeEvent&)>& take) {
  return ChromeTraceReader(text, take).read();
}

}  // namespace rackgauge
