// One test of a tool that we stand in for: its plan, its result, and what runs and prints it.
#pragma once

#include <set>

#include "base/machine.h"
#include "base/observer.h"
#include "bench/plan.h"
#include "memory/location.h"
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
    // A time in nanoseconds, as a column shows it.
    double in_column(auto nanoseconds) const {
      return static_cast<double>(nanoseconds) / kMicrosecond / (halved ? 2 : 1);
    }

    Table table = Table::kBandwidth;
    bool halved = false;
    bool has_peak = false;
  };

  static Row of(const StepResult& step, const Convention& convention);
  // The text of a Note message, for the server, which prints the client's figures. from_note() throws if it is
  // malformed.
  static Row from_note(std::string_view text);
  std::string to_note() const;
  double mpps() const { return ops_per_s / 1e6; }

  Table table = Table::kBandwidth;
  uint64_t size = 0;
  uint64_t iterations = 0;  // Of one direction.
  uint64_t lost = 0;        // Datagrams, of both directions. No other figure includes them.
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
  // The rest stays at the end that made it.
  std::optional<double> cpu_util;  // In percent.
  std::vector<Nanos> samples;      // Whole round trips, in order, if they are to be listed.
  std::string caveats;             // Lines for standard error, where the columns hide something.
  RACKGAUGE_FIELDS(table, size, iterations, lost, ops_per_s, peak_ops_per_s, target_ops_per_s, min, max, median, mean,
                   deviation, p99, p99_9, p99_99, p99_999, not_stored(cpu_util), not_stored(samples),
                   not_stored(caveats))
};

enum class Tool { kPerftest, kUrmaPerftest, kUbBench };

struct BandwidthUnit {
  double of(double ops_per_s, uint64_t size) const { return ops_per_s * static_cast<double>(size) / bytes; }

  std::string_view name = "MB";  // As urma_perftest spells 2^20 bytes.
  double bytes = kMiB;
};

// What perftest's --output reduces a row to.
enum class OutputFilter { kEverything, kBandwidth, kMessageRate, kLatency };

struct Format {
  bool lists_samples() const { return lists_unsorted || lists_sorted; }

  Tool tool = Tool::kPerftest;
  BandwidthUnit unit;
  OutputFilter only = OutputFilter::kEverything;
  std::string title;  // "RDMA_Write BW Test".
  uint64_t queues = 1;
  bool has_cpu_util = false;
  bool lists_unsorted = false;  // perftest's -U.
  bool lists_sorted = false;    // Its -H.
};

struct RateLimit {
  double ops_per_s(uint64_t size) const { return counts_bytes ? per_s / static_cast<double>(size) : per_s; }

  double per_s;  // Of each thread.
  bool counts_bytes;
};

// One end of a test: a plan of `bench`, and what only the tools that we stand in for have.
struct DropInPlan {
  bool is_server() const { return bench.peer.host.empty(); }
  bool has_limits() const { return least_bandwidth || least_mpps; }

  Plan bench;
  std::string test;                 // "write_bw".
  bool sizes_are_defaults = false;  // So they may be cut to what the adapter takes.
  std::optional<RateLimit> rate_limit;
  uint64_t rows_per_size = 1;  // More in an endless run, which keeps only the latest.
  bool prefers_ipv6_gid = false;
  // What every row must reach. The bandwidth is in the format's unit.
  std::optional<double> least_bandwidth, least_mpps;

  unsigned peers = 1;  // A client's servers, on consecutive ports; or a server's clients, which start together.
  PeerKind stock_server = PeerKind::kRackgauge;  // Which of perftest's own servers may answer in place of ours.
  std::string local_address;                     // To listen on or connect from; empty for any.
  std::string local_address_flag = "--bind_ip";  // As it was typed.
  bool control_over_fabric = false;

  Format format;
  Row::Convention convention;
  std::vector<std::string> notices;  // Of flags that were given, and do not hold as they were typed.
  // Flags that were given, and hold only if packets have a global route header.
  std::vector<std::string> global_route_flags;
  // The options of `bench` that flags were given for, and that a server takes from its client instead.
  std::set<std::string> shared_options;
};

// The two forms of a notice. `flags` are as the tool spells them.
inline std::string unapplied_notice(std::string_view flags, std::string_view why) {
  return fmt::format("not applied: {} ({})", flags, why);
}
inline std::string lowered_notice(std::string_view flag, uint64_t value, std::string_view why) {
  return fmt::format("{} is lowered to {}, {}", flag, value, why);
}

// Those of the options that `keep` is true of.
TransportOptions keep_options(const TransportOptions& options, const std::function<bool(const TransportOption&)>& keep);
// The fact of that name, as text.
std::optional<std::string> link_fact(const LinkFacts& link, std::string_view name);
// Where the facts say that this end's buffers are.
memory::Location own_memory_in(const LinkFacts& link);

// What either end of a test has to show. It is saved only in perftest's format, so it has no field list.
struct DropInResult : Envelope {
  // Also holds the row to the plan's limits.
  void add(const DropInPlan& plan, Row row);
  // One row that missed a limit is enough, and so is having no row.
  bool meets_limits(const DropInPlan& plan) const {
    return !plan.has_limits() || (!rows.empty() && !missed_bandwidth && !missed_mpps);
  }

  bool has_waited = false;  // A server has begun to wait for its client.
  std::optional<LinkFacts> link;
  std::vector<Row> rows;
  size_t rows_so_far = 0;
  uint64_t lost = 0;  // In all of those.
  bool missed_bandwidth = false;
  bool missed_mpps = false;
  std::vector<std::string> remarks;
};

// Call it after each row. Remarks go to standard error after the table, out of the way of parsers.
void print(const DropInPlan& plan, const DropInResult& result, Terminal& terminal);

// perftest's --out_json. `results` is the last row, as there.
void write_perftest_json(const DropInPlan& plan, const DropInResult& result, const Sink& sink);

// Leads the test, and sends each row to its servers too. A failure is in the result.
void run_client(const Machine& machine, const DropInPlan& plan, DropInResult& result, Observer& observer);

// Serves one test, and takes its rows from the clients. Throws if it fails.
void run_server(const Machine& machine, const DropInPlan& plan, DropInResult& result, Observer& observer);

}  // namespace rackgauge::compat
