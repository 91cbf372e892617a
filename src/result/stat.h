// rackgauge.stat/1. docs/cpu.md describes it.
#pragma once

#include "base/time.h"
#include "result/cpu.h"

namespace rackgauge {

// The count of an event, or the value of a metric.
struct StatFigure {
  std::string name;
  std::optional<double> value;
  std::string unit;
  std::optional<double> running_share;  // Of the time that it was enabled.
  bool scaled = false;
  // Only the totals have these two, and `better` only if the tables know it.
  std::optional<MetricType> kind;
  std::optional<Better> better;
  std::optional<bool> attention;  // What a metric's threshold says.
  std::optional<Unavailable> unavailable;
  std::string note;
  RACKGAUGE_FIELDS(name, value, or_null(unit), running_share, scaled, if_set(kind), if_set(better), if_set(attention),
                   flattened(unavailable), if_set(note))
};

struct StatInterval {
  Nanos start = 0;  // Since counting began.
  Nanos length = 0;
  std::vector<StatFigure> counts;
  std::vector<StatFigure> metrics;
  RACKGAUGE_FIELDS(in_seconds(start), in_seconds(length), counts, metrics)
};

struct CountedCommand {
  std::vector<std::string> words;
  std::optional<int> exit_status;  // As a shell gives it.
  int signal = 0;                  // That ended it.
  std::optional<double> user_s;
  std::optional<double> system_s;
  RACKGAUGE_FIELDS(words, exit_status, if_set(signal), user_s, system_s)
};

struct StatResult : Envelope, EventTables {
  static constexpr std::string_view kName = "stat";

  std::string target;
  std::optional<CountedCommand> program;  // Stored as "command", in place of the envelope's.
  Nanos start_monotonic_ns = 0;           // These two are 0 if counting never began.
  Nanos start_unix_ns = 0;
  std::optional<Nanos> window;
  std::vector<StatFigure> counts;  // The events that were asked for, then the others that the metrics need.
  std::vector<StatFigure> metrics;
  uint64_t intervals_dropped = 0;  // The last ones, for which there was no room. The totals include them.
  Rows<StatInterval> intervals;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), inherited<EventTables>(*this), target, keyed("command", program),
                   or_null(start_monotonic_ns), or_null(start_unix_ns), in_seconds(window), counts, metrics,
                   intervals_dropped, intervals)
};

}  // namespace rackgauge
