// Reads Chrome's trace event format as profilers write it. Kineto prints names and values without escaping them, so a
// trace is often not JSON as a whole. Each event is therefore parsed by itself, and a bad one is counted and skipped.
#pragma once

#include <functional>

#include "base/json/fields.h"
#include "base/json/value.h"
#include "base/time.h"

namespace rackgauge {

inline constexpr size_t kLargestChromeEvent = size_t{16} << 20;

// Chrome's names. Writers differ in which of these are numbers and which are strings.
struct ChromeEventKeys {
  JsonValue ph, name, cat, pid, tid, id, ts, dur, args;
  RACKGAUGE_FIELDS(ph, name, cat, pid, tid, id, ts, dur, args)
};

struct ChromeEvent : ChromeEventKeys {
  size_t offset = 0;  // Of its opening brace.
  Nanos start = 0;    // Since the trace's base time. Metadata has no time.
  Nanos length = 0;   // Of a complete event, whose phase is X.
};

enum class EventFault { kSyntax, kUnfinished, kTooDeep, kTooLarge, kWrongType, kBadTime, kUntimed, kFarOff };

struct BadEvents {
  void add(size_t offset, EventFault fault, size_t events = 1);

  size_t count = 0;
  size_t first_offset = 0;
  EventFault first_fault = EventFault::kSyntax;
};

// A bad event that can still be seen to begin or end a slice. Its place keeps the others' begins and ends paired.
struct LostBound {
  size_t offset = 0;
  bool is_begin = false;
  std::string pid;
  std::string tid;
};

// What a trace holds beside its sound events.
struct ChromeTrace {
  std::string host_name;
  Nanos base_time = 0;
  BadEvents bad_events;
  std::vector<LostBound> lost_bounds;
  bool is_cut_short = false;           // A bare list need not be closed, so it never is.
  std::optional<size_t> bad_header;    // Where the keys before or after the list are first damaged.
  std::optional<size_t> second_trace;  // Where another begins. It is not read, since its base time may differ.
};

// Whether `text` is a list of events or an object with one, however damaged.
bool is_chrome_trace(std::string_view text);

// Gives `take` each sound event, in the file's order. Throws only on Ctrl-C.
ChromeTrace read_chrome_trace(std::string_view text, const std::function<void(const ChromeEvent&)>& take);

}  // namespace rackgauge
