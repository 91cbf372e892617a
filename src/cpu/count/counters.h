#pragma once

#include <algorithm>

#include "cpu/count/open_plan.h"
#include "cpu/metrics/metric.h"

namespace rackgauge::cpu {

// Adds up what counters gained, each gain scaled by its own share of the time.
class ScaledSum {
 public:
  void add(const CounterValues& gain) {
    counted_ += gain.value;
    enabled_ns_ += gain.enabled_ns;
    running_ns_ += std::min(gain.running_ns, gain.enabled_ns);
    if (gain.running_ns >= gain.enabled_ns) {
      estimate_ += gain.value;
    } else if (gain.running_ns > 0) {
      estimate_ += static_cast<Sum>(gain.value) * gain.enabled_ns / gain.running_ns;
    } else {
      unseen_ns_ += gain.enabled_ns;
    }
  }

  // Pieces in which the event never ran are taken to be like the rest. A task that slept throughout has a true 0.
  std::optional<double> value() const {
    if (unseen_ns_ == 0) return static_cast<double>(estimate_);
    if (unseen_ns_ == enabled_ns_) return std::nullopt;
    return static_cast<double>(estimate_ * enabled_ns_ / (enabled_ns_ - unseen_ns_));
  }

  std::optional<double> unscaled() const {
    return value() ? std::optional(static_cast<double>(counted_)) : std::nullopt;
  }

  double enabled_s() const { return static_cast<double>(enabled_ns_ / 1e9); }
  double running_ns() const { return static_cast<double>(running_ns_); }
  double running_share() const { return enabled_ns_ == 0 ? 1 : static_cast<double>(running_ns_ / enabled_ns_); }

 private:
  // Hundreds of CPUs for a year overflow 64 bits of nanoseconds, and a double would drop small gains.
  using Sum = long double;

  Sum counted_ = 0;
  Sum estimate_ = 0;
  Sum enabled_ns_ = 0;
  Sum running_ns_ = 0;
  Sum unseen_ns_ = 0;
};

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
  std::vector<Figure> last_interval() const { return figures(sums_.interval); }
  std::vector<Figure> total() const { return figures(sums_.total); }
  // The same for each CPU, if the target asks for that.
  std::map<unsigned, std::vector<Figure>> last_interval_by_cpu() const { return by_cpu(&Sums::interval); }
  std::map<unsigned, std::vector<Figure>> total_by_cpu() const { return by_cpu(&Sums::total); }
  // False if the event is counted, but only on other CPUs.
  bool belongs_to(unsigned cpu, size_t event) const;
  bool repeats_an_earlier_event(size_t event) const { return plan_.requests[event].is_repeat; }
  // For a task, that is its CPU time. Nothing if no counter is open.
  std::optional<double> longest_enabled_s() const;
  // Whether the last reading of that event needed no system call.
  bool was_read_directly(size_t event) const;

 private:
  // The readings that are added before they are scaled: one, or a task's on each PMU of a hybrid.
  struct Summand {
    std::vector<size_t> readings;
    int cpu = -1;
  };
  // For each event.
  struct Sums {
    std::vector<ScaledSum> interval;
    std::vector<ScaledSum> total;
  };
  struct Aggregation {
    std::vector<Summand> summands;
    std::optional<Obstacle> obstacle;
    std::string note;
    bool scaled = true;
    bool is_split = false;
    bool is_user_mode_only = false;
  };

  Aggregation make_aggregation(const CountingPlan::Request& request, const Target& target,
                               const Catalog& catalog) const;
  void take_readings(std::vector<CounterValues>& readings);
  Obstacle why_it_never_ran(size_t event) const;
  std::vector<Figure> figures(const std::vector<ScaledSum>& sums) const;
  std::map<unsigned, std::vector<Figure>> by_cpu(std::vector<ScaledSum> Sums::*which) const;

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

  Sums sums_;
  std::map<int, Sums> sums_of_cpu_;
};

}  // namespace rackgauge::cpu
