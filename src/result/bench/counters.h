// What each end counted during a step, and what that says about the end. docs/reference/explaining.md lists the
// counters.
#pragma once

#include <algorithm>

#include "base/json/fields.h"
#include "base/metric_traits.h"
#include "result/bench/culprit.h"

namespace rackgauge {

// By the counter's name. A value is none if it could not be counted.
using CounterValues = Dictionary<std::optional<double>>;

// Describes one of the counters that a run's steps have.
struct CounterInfo {
  enum class Unit { kCount, kNanoseconds, kMetric };  // A metric is a ratio or rate, and has no share per operation.

  bool is_metric() const { return unit == Unit::kMetric; }
  bool is_time() const { return unit == Unit::kNanoseconds; }

  std::string name;
  std::string label;  // For a table or chart.
  Unit unit = Unit::kCount;
  Better better = Better::kUnknown;  // At the same load.
  RACKGAUGE_FIELDS(name, label, unit, better)
};

inline constexpr auto kCounterUnits = std::to_array<Named<CounterInfo::Unit>>({{"count", CounterInfo::Unit::kCount},
                                                                               {"ns", CounterInfo::Unit::kNanoseconds},
                                                                               {"metric", CounterInfo::Unit::kMetric}});
constexpr const auto& names_of(CounterInfo::Unit) { return kCounterUnits; }

// One end's counters over one interval. Those that the step as a whole lacks are left out.
struct CounterSample {
  // None if there is no such count, or it was not counted.
  std::optional<double> count(std::string_view name) const;
  std::optional<double> value(const CounterInfo& counter) const;

  CounterValues counts;
  CounterValues metrics;
  RACKGAUGE_FIELDS(flattened(counts), if_set(metrics))
};

// One end's counters over a step's window.
struct CounterTotals : CounterSample {
  std::optional<double> value_per_op(const CounterInfo& counter) const;
  // Why the counter has no value; empty if it has one.
  std::string_view reason(const CounterInfo& counter) const;

  CounterValues per_op;
  Dictionary<std::string> reasons;
  RACKGAUGE_FIELDS(flattened(counts), per_op, metrics, reasons)
};

// Of the packets that one end sent.
struct PacketLoss {
  // More than a stray packet or two.
  bool is_notable() const { return lost >= 3 && share >= 1e-4; }
  // What a pass must hold against: all that is in doubt was lost.
  PacketLoss at_worst() const { return {sent, lost + in_doubt(), in_own_qdisc}; }
  double in_doubt() const { return doubtful + at_receiver; }
  PacketLoss operator+(const PacketLoss& other) const {
    return {sent + other.sent, lost + other.lost, in_own_qdisc + other.in_own_qdisc, doubtful + other.doubtful,
            at_receiver + other.at_receiver};
  }

  double sent = 0;
  double lost = 0;
  double in_own_qdisc = 0;  // The part of `lost` that never left the host.
  double doubtful = 0;      // Retries, beside `lost`, that the driver may have made without a loss.
  // Datagrams, beside `lost`, that the link delivered but that completed nothing: too late, or to a full buffer.
  double at_receiver = 0;
  double share = lost / std::max({sent, lost, 1.0});
  RACKGAUGE_FIELDS(share, keyed("lost_packets", lost), keyed("sent_packets", sent),
                   keyed("qdisc_dropped_packets", in_own_qdisc), keyed("doubtful_packets", doubtful),
                   if_set(keyed("unreceived_packets", at_receiver)))
};

// Whether one end's workers got their CPUs, and what the end lost.
struct EndHealth {
  // These two are shares of the window, and 0 where they are too small to matter.
  double starved = 0;    // The worst worker waited for a CPU that other programs or a hypervisor had.
  double throttled = 0;  // The cgroup had used up its CPU quota.
  std::optional<PacketLoss> loss;
  // Of the time in which the busiest worker was not stalled, the share that it spent working, and not waiting for the
  // link or the schedule. Near 1, its CPU was the limit. None if the end has no worker, or took no timestamps.
  std::optional<double> working;
  std::optional<Culprit> starved_by;  // The main cause of each of the first two shares, where one is known.
  std::optional<Culprit> throttled_by;
  RACKGAUGE_FIELDS(keyed("starved_share", starved), keyed("throttled_share", throttled), loss,
                   keyed("working_share", working), if_set(starved_by), if_set(throttled_by))
};

}  // namespace rackgauge
