// --from, --to and --last, which choose the samples of a recording or of the agent's history.
#pragma once

#include "base/options.h"

namespace rackgauge {

// In Unix time, with both ends. It starts out empty.
struct TimeSpan {
  static TimeSpan always() { return {-kNever, kNever}; }

  void cover(Nanos time) { *this = {std::min(first, time), std::max(last, time)}; }
  bool is_empty() const { return last < first; }
  bool contains(Nanos time) const { return first <= time && time <= last; }
  // "from 2027-01-31T14:05:09Z to 2027-01-31T14:06:00Z", less an end that is open.
  std::string text() const;

  Nanos first = kNever;
  Nanos last = -kNever;
};

// Like format_time(), but in minutes or hours from three of them on.
std::string format_long_time(double nanoseconds);

// A moment as it was typed. A time of day still lacks its date.
struct TypedTime {
  // Unix seconds, "now", or ISO 8601's date, time of day or both. Without a zone it is local time. Throws a usage
  // error.
  static TypedTime parse(std::string_view text);

  std::optional<Nanos> unix_time;   // Of a date, its start. None for a time of day.
  std::optional<Nanos> end_of_day;  // Of a date without a time.
  Nanos since_midnight = 0;
  std::optional<Nanos> zone;  // Ahead of UTC.
};

struct TimeRange {
  bool is_given() const { return from || to || last; }
  // `samples` is when there are any. It gives a time of day its date, and --last its end. Throws a usage error if
  // the range ends before it starts.
  TimeSpan resolve(TimeSpan samples) const;

  std::optional<TypedTime> from;
  std::optional<TypedTime> to;
  std::optional<Nanos> last;
};

// `end` says what --last counts back from, such as "now".
void declare_time_range(Options& options, TimeRange& range, std::string_view end);
// Throws the usage errors that need no samples.
void check_time_range(const Options& options, const TimeRange& range);

}  // namespace rackgauge
