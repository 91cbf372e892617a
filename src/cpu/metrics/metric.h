#pragma once

#include <functional>

#include "cpu/metrics/formula.h"

namespace rackgauge::cpu {

// What an event or a metric came to.
struct Figure {
  std::string name;
  std::string unit;
  std::optional<double> value;
  std::optional<double> running_share;  // Of the time that it was meant to count.
  bool is_scaled = false;
  std::optional<Obstacle> obstacle;  // Why there is no value.
  std::string note;
  std::optional<bool> attention;     // What a metric's threshold says.
  std::optional<double> running_ns;  // Of a count: on all its CPUs or threads together.
  bool is_user_mode_only = false;    // The kernel's part was asked for, and is forbidden.
};

struct Metric {
  // `count_of` gives the figure for one of the formula's inputs, or null.
  Figure evaluate(const std::function<const Figure*(const Event&)>& count_of) const;

  std::span<const Event> inputs() const { return formula ? formula->inputs() : std::span<const Event>(); }

  const MetricEntry* entry;
  std::optional<Formula> formula;  // Nothing if this CPU cannot measure it.
  std::optional<Formula> threshold;
};

// A CPU's metrics. One from perf's table hides a built-in one of the same name, where both are asked for.
class Metrics {
 public:
  Metrics(const Catalog& catalog, Literals& literals) : catalog_(catalog), literals_(literals) {}

  // By their names, or those of groups. Throws for an unknown name, and for a metric that is named and damaged.
  // Damaged members of a group go to `problems`.
  std::vector<Metric> select(std::span<const std::string> names, std::vector<Problem>& problems) const;
  std::vector<Metric> all(std::vector<Problem>& problems) const;

 private:
  using Filter = std::function<bool(const MetricEntry*)>;

  std::vector<const MetricEntry*> entries(const Filter& wanted = {}) const;
  std::optional<Metric> bind(const MetricEntry& entry, std::vector<Problem>& problems) const;

  const Catalog& catalog_;
  Literals& literals_;
};

// Throws a usage error if a name is neither a metric of this machine's CPU nor a group of them.
void check_metric_names(std::span<const std::string> names, const SystemFiles& files);

}  // namespace rackgauge::cpu
