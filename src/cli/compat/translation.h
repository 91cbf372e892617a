// Turns another tool's command line into flags of `bench`, and those into a plan.
#pragma once

#include "base/topology.h"
#include "bench/plan.h"
#include "cli/compat/flags.h"
#include "cli/compat/tables.h"

namespace rackgauge::compat {

// One of the eight commands, such as write_bw.
struct Kind {
  enum class Verb { kWrite, kRead, kSend, kAtomic };
  static std::optional<Kind> parse(std::string_view name);

  bool carries_payload_out() const { return verb == Verb::kWrite || verb == Verb::kSend; }

  std::string name;
  Verb verb;
  bool latency;
};

struct Test {
  bool is_server() const { return plan.peer.host.empty(); }

  Plan plan;
  Format format;
  Row::Convention convention;
  bool sizes_are_defaults = false;  // So they may be cut to what the adapter takes.
  std::string json_file;
  std::vector<std::string> notices;
};

// What the dialects have in common. Flags are named by their long names.
class Translation {
 public:
  Translation(std::vector<Flag> flags, CommandLine line, Kind kind);

  bool has(std::string_view flag) const { return line_.given.has(spelling(flag)); }
  template <typename Parser>
  auto get(std::string_view flag, Parser parse) const {
    return line_.given.get(spelling(flag), parse);
  }
  std::optional<std::string> text(std::string_view flag) const { return line_.given.text(spelling(flag)); }
  std::optional<uint64_t> count(std::string_view flag) const;  // At least 1.
  std::optional<Nanos> time(std::string_view flag) const;
  // The value of the row named by the flag's value.
  template <typename Table>
  auto choice(std::string_view flag, const Table& table) const {
    return get(flag, [&](std::string_view name) { return find_named(table, name).value; });
  }

  [[noreturn]] void refuse(std::string_view flag, std::string_view why, std::string hint = "leave it out") const;
  void refuse_together(std::string_view one, std::string_view other) const;
  void refuse_without(std::string_view flag, std::string_view needed) const;

  // Gives `bench` a flag. One that tunes adapters is dropped on a software transport.
  void pass(const std::string& bench_flag, const std::string& value = {});
  void pass(const std::string& bench_flag, uint64_t value) { pass(bench_flag, std::to_string(value)); }

  // `device` is an adapter of `transport`, or shm or tcp.
  void choose_link(std::string_view transport, const std::string& device, const std::string& host, uint16_t usual_port);
  void choose_operation(bool fetch_and_add);
  void choose_sizes(std::optional<uint64_t> highest_power, bool power_is_default);
  void choose_inline(std::optional<uint64_t> usual);
  // Each of `queues` has `depth` in flight.
  void choose_queues(uint64_t queues, uint64_t depth);

  struct Length {
    uint64_t iters = 0;  // If 0, the rest applies.
    Nanos warmup = 0;
    Nanos window = 0;
    Nanos cooldown = 0;
    uint64_t repeats = 1;
  };
  void choose_length(const Length& length);

  struct RateUnit {
    double factor;
    bool counts_bytes;
  };
  void choose_rate(RateUnit unit, uint64_t usual_burst, uint64_t threads);

  Test finish(const Topology& topology, Test test);
  // With the flags of `bench` that it names replaced by the dialect's.
  Error in_dialect(const Error& error) const;

  const Kind kind;
  const std::vector<std::string>& operands() const { return line_.operands; }

 private:
  std::string spelling(std::string_view flag) const;
  std::string in_dialect(const std::string& text) const;

  std::vector<Flag> flags_;
  CommandLine line_;
  cli::Arguments bench_;
  bool in_software_ = false;
  bool sizes_are_defaults_ = false;
  Length length_;
  std::optional<double> bytes_per_s_;
  std::optional<double> ops_per_s_;
  uint64_t burst_ = 1;
};

// Long enough to fill the queues and the caches, for the flags that ask for a warm-up.
inline constexpr Nanos kBriefWarmup = 20 * kMillisecond;

Test translate_perftest(Translation& line, const Topology& topology);
Test translate_urma(Translation& line, const Topology& topology, Dialect dialect);

}  // namespace rackgauge::compat
