#pragma once

#include <span>
#include <vector>

#include "cpu/count/open_plan.h"
#include "cpu/count/scaled_sum.h"
#include "cpu/metrics/metric.h"

namespace rackgauge::cpu {

// Counts events on a target. An event that cannot be counted gets a reason, and the others go on.
class Counters {
 public:
  Counters(std::span<const EventGroup> event_groups, const Target& target, const Catalog& catalog,
           Kernel& kernel = Kernel::real());

  void start();
  // Takes a reading, which ends one interval and begins the next.
  void read();
  // Takes a reading and leaves out what came before it.
  void skip() { take_readings(previous_); }
  // Keeps uncore counters from overflowing in an interval of hours, and does not end it.
  void refresh() { take_readings(current_); }
  // If an event was short of a counter, its note or remedy will name what holds the others. That can be slow.
  void look_for_holders(const SystemFiles& files);

  // Both have one figure for each of the groups' events, in order. The total adds the scaled intervals.
  std::vector<Figure> last_interval() const { return figures(interval_); }
  std::vector<Figure> total() const { return figures(total_); }
  bool repeats_an_earlier_event(size_t event) const { return plan_.requests[event].is_repeat; }
  // For a task, that is its CPU time. Nothing if no counter is open.
  std::optional<double> longest_enabled_s() const;
  // Whether the last reading of that event needed no system call.
  bool was_read_directly(size_t event) const;

 private:
  // The readings that are added before they are scaled: one, or a task's on each PMU of a hybrid.
  using Summand = std::vector<size_t>;
  struct Aggregation {
    std::vector<Summand> summands;
    std::optional<Obstacle> obstacle;
    std::string note;
    bool scaled = true;
    bool is_split = false;
  };

  Aggregation make_aggregation(const CountingPlan::Request& request, const Target& target,
                               const Catalog& catalog) const;
  void take_readings(std::vector<CounterValues>& readings);
  Obstacle why_it_never_ran(size_t event) const;
  std::vector<Figure> figures(const std::vector<ScaledSum>& sums) const;

  Kernel& kernel_;
  CountingPlan plan_;
  OpenPlan open_;
  std::vector<std::vector<std::pair<size_t, AttachPoint>>> readings_of_counter_;
  std::vector<Aggregation> aggregations_;
  std::vector<bool> overflowed_;  // For each of the plan's counters.
  std::string holders_;
  // For each member of each open group, in order:
  std::vector<CounterValues> previous_;
  std::vector<CounterValues> current_;
  std::vector<bool> direct_;
  // For each event:
  std::vector<ScaledSum> interval_;
  std::vector<ScaledSum> total_;
};

}  // namespace rackgauge::cpu
