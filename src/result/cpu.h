// The results of cpu, events, metrics and stat. docs/reference/cpu.md and docs/reference/stat.md describe them.
#pragma once

#include "base/metric_traits.h"
#include "base/time.h"
#include "result/envelope.h"

namespace rackgauge {

// Lists of CPUs are in the kernel's form, "0-3,8". What is empty or 0 is not known.
struct CpuResult : Envelope {
  static constexpr std::string_view kName = "cpu";

  struct CoreType {
    std::string uarch;
    std::string cpus;
    std::string pmu;
    RACKGAUGE_FIELDS(uarch, or_null(cpus), or_null(pmu))
  };
  struct Topology {
    size_t cpus = 0;
    std::string online;
    size_t cores = 0;
    size_t dies = 0;
    size_t packages = 0;
    size_t numa_nodes = 0;
    RACKGAUGE_FIELDS(or_null(cpus), or_null(online), or_null(cores), or_null(dies), or_null(packages),
                     or_null(numa_nodes))
  };
  struct Pmu {
    std::string name;
    std::optional<uint32_t> type;
    std::string kind;  // "core", "uncore" or "other".
    std::string cpus;
    RACKGAUGE_FIELDS(name, type, kind, or_null(cpus))
  };

  std::string cpuid;
  bool assumed = false;            // It was named with --cpuid.
  std::string vendor;              // On Arm, "arm:" and the implementer.
  std::optional<unsigned> family;  // Arm has none.
  std::optional<unsigned> model;
  std::optional<unsigned> stepping;
  std::string uarch;
  std::string product;
  std::string brand;
  std::string builtin_table;
  std::string perf_table;
  std::vector<CoreType> core_types;
  std::optional<bool> is_virtual;
  std::string hypervisor;
  std::optional<Topology> topology;
  std::optional<std::vector<Pmu>> pmus;
  Dictionary<std::string> reasons;  // Why a key is null.
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), cpuid, assumed, vendor, family, model, stepping, uarch, or_null(product),
                   or_null(brand), or_null(builtin_table), or_null(perf_table), core_types,
                   keyed("virtual", is_virtual), or_null(hypervisor), topology, pmus, reasons)
};

// Which CPU's tables the events and metrics came from, and what is wrong with those tables.
struct EventTables {
  struct Problem {
    std::string file;
    std::string entry;  // Empty for the file as a whole.
    std::string message;
    RACKGAUGE_FIELDS(file, or_null(entry), message)
  };

  std::string cpuid;
  std::string uarch;
  std::string table;  // The folder of --tables that was used.
  std::vector<Problem> problems;
  std::vector<std::string> warnings;
  RACKGAUGE_FIELDS(cpuid, uarch, or_null(table), problems, if_set(warnings))
};

// Why an event or a metric has no value.
struct Unavailable {
  std::string obstacle;  // A code, such as "no-pmu".
  std::string reason;
  std::string remedy;
  RACKGAUGE_FIELDS(obstacle, reason, remedy)
};

struct EventsResult : Envelope, EventTables {
  static constexpr std::string_view kName = "events";

  struct PmuInstance {
    std::string pmu;
    std::optional<uint32_t> type;
    RACKGAUGE_FIELDS(pmu, type)
  };
  // An event on one kind of PMU, so a hybrid's event has several.
  struct Encoding {
    std::string name;
    size_t position = 0;  // Of its event among all that are listed, encoded or not.
    std::string pmu;
    std::optional<uint32_t> type;
    std::string config;  // These three are in hexadecimal.
    std::string config1;
    std::string config2;
    bool exclude_user = false;
    bool exclude_kernel = false;
    std::string description;
    std::string origin;
    bool layout_assumed = false;
    double scale = 1;
    std::string unit;
    bool deprecated = false;
    std::vector<PmuInstance> instances;
    RACKGAUGE_FIELDS(name, position, pmu, type, config, config1, config2, exclude_user, exclude_kernel, description,
                     origin, layout_assumed, scale, or_null(unit), deprecated, instances)
  };
  struct Unencoded {
    std::string name;
    size_t position = 0;
    std::string description;
    bool deprecated = false;
    Unavailable why;
    RACKGAUGE_FIELDS(name, position, description, deprecated, flattened(why))
  };

  bool lists_all = false;  // No name was given.
  std::vector<Encoding> events;
  std::vector<Unencoded> unavailable;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), inherited<EventTables>(*this), lists_all, events, unavailable)
};

struct MetricsResult : Envelope, EventTables {
  static constexpr std::string_view kName = "metrics";

  struct Evaluation {
    std::optional<double> value;
    RACKGAUGE_FIELDS(value)
  };
  struct Metric {
    std::string name;
    std::string formula;  // Empty if this CPU cannot measure it.
    double scale = 1;
    std::string unit;
    std::optional<MetricType> kind;
    std::optional<Better> better;
    std::vector<std::string> events;
    std::vector<std::string> groups;
    std::string description;
    std::string threshold;
    std::string pmu;
    std::string origin;
    std::optional<Evaluation> evaluation;  // None if the formula needs counts and none were given.
    std::optional<Unavailable> unavailable;
    std::optional<bool> attention;  // What its threshold says.
    RACKGAUGE_FIELDS(name, or_null(formula), scale, unit, if_set(kind), if_set(better), events, groups, description,
                     or_null(threshold), or_null(pmu), origin, flattened(evaluation), flattened(unavailable),
                     if_set(attention))
  };

  bool lists_all = false;  // No name was given.
  std::vector<Metric> metrics;
  Dictionary<std::string> group_descriptions;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), inherited<EventTables>(*this), lists_all, metrics, group_descriptions)
};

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
  std::optional<double> running_ns;  // Of a count: on all its CPUs or threads together.
  bool user_mode_only = false;       // The kernel's part was asked for, and is forbidden.
  // With --repeat, `value` is the mean, and this is its standard error as a share of it.
  std::optional<double> spread;
  std::vector<std::optional<double>> values;  // Of a total: one for each run.
  RACKGAUGE_FIELDS(name, value, or_null(unit), running_share, scaled, if_set(kind), if_set(better), if_set(attention),
                   flattened(unavailable), if_set(note), if_set(running_ns), if_set(user_mode_only), if_set(spread),
                   if_set(values))
};

// What is counted on one CPU. An uncore event is on the CPUs that stand for its PMUs.
struct StatCpu {
  unsigned cpu = 0;
  std::vector<StatFigure> counts;
  std::vector<StatFigure> metrics;
  RACKGAUGE_FIELDS(cpu, counts, metrics)
};

struct StatRun {
  Nanos start = 0;  // Since the first began.
  Nanos length = 0;
  std::optional<int> exit_status;
  RACKGAUGE_FIELDS(in_seconds(start), in_seconds(length), exit_status)
};

struct StatInterval {
  Nanos start = 0;  // Since counting began.
  Nanos length = 0;
  std::vector<StatFigure> counts;
  std::vector<StatFigure> metrics;
  std::vector<StatCpu> cpus;
  RACKGAUGE_FIELDS(in_seconds(start), in_seconds(length), counts, metrics, if_set(cpus))
};

struct CountedCommand {
  std::vector<std::string> words;
  std::optional<int> exit_status;  // As a shell gives it.
  int signal = 0;                  // That ended it.
  std::optional<double> user_s;
  std::optional<double> system_s;
  bool timed_out = false;  // The SIGTERM of --timeout ended it, as was asked for.
  RACKGAUGE_FIELDS(words, exit_status, if_set(signal), user_s, system_s, if_set(timed_out))
};

struct StatResult : Envelope, EventTables {
  static constexpr std::string_view kName = "stat";

  bool command_failed() const { return program && !program->timed_out && program->exit_status.value_or(0) != 0; }

  std::string target;
  std::string cgroup;
  std::string field_separator;            // If there is one, the text is perf's fields and not a table.
  std::optional<CountedCommand> program;  // Stored as "command", in place of the envelope's.
  Nanos start_monotonic_ns = 0;           // These two are 0 if counting never began.
  Nanos start_unix_ns = 0;
  std::optional<Nanos> window;
  std::vector<StatFigure> counts;  // The events that were asked for, then the others that the metrics need.
  std::vector<StatFigure> metrics;
  std::vector<StatCpu> cpus;  // With -A.
  // With --repeat: how many runs were asked for, and the whole ones. The window, the figures and the command's times
  // are then their means.
  uint64_t repeat = 0;
  std::vector<StatRun> runs;
  std::optional<double> window_spread;
  uint64_t intervals_dropped = 0;  // The last ones, for which there was no room. The totals include them.
  Rows<StatInterval> intervals;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), inherited<EventTables>(*this), target, keyed("command", program),
                   or_null(start_monotonic_ns), or_null(start_unix_ns), in_seconds(window), counts, metrics,
                   if_set(cpus), if_set(cgroup), if_set(field_separator), if_set(repeat), if_set(runs),
                   if_set(window_spread), intervals_dropped, intervals)
};

}  // namespace rackgauge
