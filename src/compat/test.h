// One test of a tool that we stand in for: its plan, its result, and what runs and prints it.
#pragma once

#include "base/machine.h"
#include "base/observer.h"
#include "bench/plan.h"
#include "result/envelope.h"
#include "view/text/terminal.h"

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

enum class Tool { kPerftest, kUrmaPerftest, kUbBench };

struct BandwidthUnit {
  std::string_view name = "MB";  // As all three tools spell 2^20 bytes.
  double bytes = kMiB;
};

// What perftest's --output reduces a row to.
enum class OutputFilter { kEverything, kBandwidth, kMessageRate, kLatency };

struct Format {
  Tool tool = Tool::kPerftest;
  BandwidthUnit unit;
  OutputFilter only = OutputFilter::kEverything;
  std::string title;  // "RDMA_Write BW Test".
  uint64_t queues = 1;
};

struct RateLimit {
  double ops_per_s(uint64_t size) const { return counts_bytes ? per_s / static_cast<double>(size) : per_s; }

  double per_s;  // Of each thread.
  bool counts_bytes;
};

// One end of a test: a plan of `bench`, and what only the tools that we stand in for have.
struct DropInPlan {
  bool is_server() const { return bench.peer.host.empty(); }

  Plan bench;
  std::string test;                 // "write_bw".
  bool sizes_are_defaults = false;  // So they may be cut to what the adapter takes.
  std::optional<RateLimit> rate_limit;
  uint64_t rows_per_size = 1;  // More in an endless run, which keeps only the latest.

  unsigned peers = 1;  // A client's servers, on consecutive ports; or a server's clients, which start together.
  PeerKind stock_server = PeerKind::kRackgauge;  // Which of perftest's own servers may answer in place of ours.
  std::string local_address;                     // To listen on or connect from; empty for any.
  std::string local_address_flag = "--bind_ip";  // As it was typed.
  bool control_over_fabric = false;

  Format format;
  Row::Convention convention;
  std::vector<std::string> notices;
};

// What either end of a test has to show. It is saved only in perftest's format, so it has no field list.
struct DropInResult : Envelope {
  void add(const DropInPlan& plan, const Row& row, std::string row_caveats = {}) {
    if (plan.rows_per_size > 1) rows.clear();
    rows.push_back(row);
    ++rows_so_far;
    caveats = std::move(row_caveats);
  }

  bool has_waited = false;  // A server has begun to wait for its client.
  std::optional<LinkFacts> link;
  std::vector<Row> rows;
  size_t rows_so_far = 0;
  std::string caveats;  // About the last row.
  std::vector<std::string> remarks;
};

// Call it after each row. Remarks go to standard error after the table, out of the way of parsers.
void print(const DropInPlan& plan, const DropInResult& result, Terminal& terminal);

// perftest's --out_json. `results` is the last row, as there.
void write_perftest_json(const Format& format, const DropInResult& result, const Sink& sink);

// Leads the test, and sends each row to its servers too. A failure is in the result.
void run_client(const Machine& machine, const DropInPlan& plan, DropInResult& result, Observer& observer);

// Serves one test, and takes its rows from the clients. Throws if it fails.
void run_server(const Machine& machine, const DropInPlan& plan, DropInResult& result, Observer& observer);

}  // namespace rackgauge::compat
