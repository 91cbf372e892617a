#pragma once

#include <string>

#include "result/bench/step.h"

namespace rackgauge::compat {

// The tables of ub_bench, urma_perftest and perftest.
enum class Table { kBandwidth, kLatency, kTimedLatency, kSequential, kSequentialUntimed, kPipeline };

inline constexpr auto kTables = std::to_array<Named<Table>>({{"bandwidth", Table::kBandwidth},
                                                             {"latency", Table::kLatency},
                                                             {"timed-latency", Table::kTimedLatency},
                                                             {"sequential", Table::kSequential},
                                                             {"sequential-untimed", Table::kSequentialUntimed},
                                                             {"pipeline", Table::kPipeline}});
constexpr const auto& names_of(Table) { return kTables; }

// A step in the terms of those tools: latency runs from the post, and a ping-pong is halved.
struct Row {
  struct Convention {
    Table table = Table::kBandwidth;
    bool halved = false;
    bool has_peak = false;
  };

  static Row of(const StepResult& step, const Convention& convention);
  // The text of a Note message, for the server, which prints the client's figures. from_note() throws if it is
  // malformed.
  static Row from_note(std::string_view text);
  std::string to_note() const;

  Table table = Table::kBandwidth;
  uint64_t size = 0;
  uint64_t iterations = 0;  // Of one direction.
  double ops_per_s = 0;
  double peak_ops_per_s = 0;  // The tables print 0 for this and the next where they have none.
  double target_ops_per_s = 0;
  // In microseconds.
  double min = 0;
  double max = 0;
  double median = 0;
  double mean = 0;
  double deviation = 0;
  double p99 = 0;
  double p99_9 = 0;
  double p99_99 = 0;
  double p99_999 = 0;
  RACKGAUGE_FIELDS(table, size, iterations, ops_per_s, peak_ops_per_s, target_ops_per_s, min, max, median, mean,
                   deviation, p99, p99_9, p99_99, p99_999)
};

// Lines for standard error, where the columns hide something: a rate that was missed, or a long wait to be posted.
std::string caveats(const StepResult& step, const Row::Convention& convention);

}  // namespace rackgauge::compat
