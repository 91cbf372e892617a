// Events and metrics for one CPU, whether built in or read from perf's files.
#pragma once

#include <map>
#include <set>

#include "base/metric_traits.h"

namespace rackgauge::cpu {

inline constexpr const char* kTableRemedy = "correct the entry, or do without it: the rest of the table can be used";

// A damaged file or entry. The rest of its table is usable.
struct Problem {
  Error to_error() const;

  std::string file;
  std::string entry;  // Empty for the file as a whole.
  std::string message;
};

struct Entry {
  Problem problem(std::string message) const { return {file, name, std::move(message)}; }

  std::string name;
  std::string description;
  std::string file;
  std::string pmu;  // Empty for every core PMU.
  double scale = 1;
  std::string unit;
  std::string damage;
};

struct EventEntry : Entry {
  std::string terms;
  std::string compatible;  // If not empty, what a PMU's identifier must match.
  bool per_package = false;
  bool deprecated = false;
  bool listed = true;
  std::optional<double> usual_retire_latency;
};

struct MetricEntry : Entry {
  // perf's MetricConstraint: when the metric's events must not share a group.
  enum class GroupConstraint { kNever, kAlways, kWithWatchdog, kWithSmt };

  std::string formula;
  std::string threshold;
  std::vector<std::string> groups;
  std::string lacking;  // Why this CPU cannot measure it, in place of a formula.
  std::string caveat;   // What its value leaves out on this CPU.
  GroupConstraint constraint = GroupConstraint::kNever;
};

// What sysfs does not say about a kind of PMU.
struct PmuFacts {
  unsigned counters = 0;
  std::string usual_layout;
  std::string paired;  // A term that marks the events which take two counters.
};

struct Table {
  // What is wrong with an event that a formula or an event's name mentions; empty if nothing is.
  std::string_view flaw_in(std::string_view text) const;
  MetricType type(std::string_view metric) const;
  // Of a metric or an event, whatever its modifiers. Nothing if the table does not say.
  std::optional<Better> direction(std::string_view name) const;

  // Both are keyed by the name in lower case. A hybrid has an entry for each kind of core.
  std::multimap<std::string, EventEntry> events;
  std::multimap<std::string, MetricEntry> metrics;
  std::map<std::string, PmuFacts> pmus;
  std::map<std::string, std::string> flaws;    // Why these events miscount on this CPU, by their names in lower case.
  std::set<std::string_view> counter_metrics;  // These two have names from the built-in files.
  std::map<std::string_view, Better> directions;
  std::map<std::string, std::string> group_descriptions;
  std::vector<Problem> problems;  // Those that belong to no named entry.
  std::string source;             // Empty if there is none for this CPU.
};

// data/cpu/tables/NAME.txt.
Table builtin_table(std::string_view name);

inline constexpr const char* kBuiltIn = "built-in";

}  // namespace rackgauge::cpu
