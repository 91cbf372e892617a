#pragma once

#include "base/time.h"
#include "cpu/count/counters.h"

namespace rackgauge::cpu {

// Without the events that only other CPUs count, and the metrics that need those.
struct CpuFigures {
  unsigned cpu = 0;
  std::vector<Figure> counts;
  std::vector<Figure> metrics;
};

struct Interval {
  Nanos start = 0;  // Since counting began.
  Nanos length = 0;
  std::vector<Figure> counts;  // The events that were asked for, then the others that the metrics need.
  std::vector<Figure> metrics;
  std::vector<CpuFigures> cpus;  // If the target asks for them.
};

// Counts events, and works out metrics from them.
class Meter {
 public:
  Meter(std::vector<EventGroup> events, std::vector<Metric> metrics, const Target& target, const Catalog& catalog,
        Kernel& kernel = Kernel::real());

  void start();
  // Since the last call, or the start.
  Interval next_interval();
  // Up to the end of the last interval.
  Interval total() const;
  // For user_time and system_time, which have no value until then.
  void set_command_times(std::optional<double> user_s, std::optional<double> system_s) {
    user_s_ = user_s;
    system_s_ = system_s;
  }
  std::optional<double> longest_enabled_s() const { return counters_.longest_enabled_s(); }
  void refresh() { counters_.refresh(); }
  void look_for_holders(const SystemFiles& files) { counters_.look_for_holders(files); }

  // For a caller that makes its own intervals: it reads each counter's total, and passes the differences, in the same
  // order, to make_interval().
  std::vector<Figure> read_totals() {
    counters_.read();
    return totals();
  }
  std::vector<Figure> totals() const { return counters_.total(); }
  Interval make_interval(std::vector<Figure> counts, Nanos start, Nanos length) const {
    return make_interval(std::move(counts), start, length, std::nullopt);
  }

 private:
  Interval make_interval(std::vector<Figure> counts, Nanos start, Nanos length, std::optional<unsigned> cpu) const;
  Figure tool_figure(const Figure& count, Nanos length) const;
  void add_cpus(Interval& interval, std::map<unsigned, std::vector<Figure>> counts) const;

  std::vector<Metric> metrics_;
  size_t asked_for_;
  Counters counters_;
  Nanos started_ = 0;
  Nanos last_reading_ = 0;
  std::optional<double> user_s_;
  std::optional<double> system_s_;
};

}  // namespace rackgauge::cpu
