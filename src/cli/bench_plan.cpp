#include "cli/bench_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "bench/limits.h"
#include "bench/remote/perftest_server.h"
#include "bench/search/auto_sweep.h"
#include "cli/common_options.h"
#include "cli/tuning_options.h"
#include "cpu/metrics/metric.h"
#include "transport/registry.h"

namespace rackgauge::cli {
namespace {

constexpr uint64_t kDefaultSize = 64;
constexpr uint32_t kDefaultDepth = 128;
constexpr int kConfirmationSteps = 3;
constexpr auto kModes = std::to_array<Named<bool>>({{"sequential", false}, {"pipeline", true}});

auto one_of(const auto& table) {
  return [&table](std::string_view text) { return find_named(table, text).value; };
}

auto count_up_to(uint64_t highest) {
  return [=](std::string_view text) { return parse_count_within(text, 1, highest); };
}

auto time_from(Nanos shortest) {
  return [=](std::string_view text) { return parse_time_within(text, shortest, limits::kMaxDuration); };
}

template <typename Parser>
auto parse_list(std::string_view text, Parser parse) {
  std::vector<decltype(parse(text))> values;
  for (const std::string_view piece : split(text, ',')) values.push_back(parse(piece));
  return values;
}

double parse_offered_rate(std::string_view text) {
  const double rate = parse_rate(text);
  if (rate < limits::kMinRate || rate > limits::kMaxRate) {
    throw usage_error(fmt::format("a rate of {} is out of range", text),
                      "use 0.000001 to 10G; without a rate the load is unpaced");
  }
  return rate;
}

Error too_many_steps(std::string_view what) {
  return usage_error(fmt::format("{} more than {} steps", what, limits::kMaxSteps),
                     "take larger steps, or use --sweep auto");
}

// Empty for "auto".
std::vector<double> parse_sweep(std::string_view text) {
  if (to_lower(trim(text)) == "auto") return {};
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() == 1) return parse_list(text, parse_offered_rate);
  if (parts.size() != 3) {
    throw usage_error(fmt::format("'{}' is not a sweep", text), "write it like 10k:100k:10k, 10k,50k,200k or auto");
  }
  const double start = parse_offered_rate(parts[0]);
  const double end = parse_offered_rate(parts[1]);
  const double step = parse_offered_rate(parts[2]);
  if (end < start) throw usage_error(fmt::format("'{}' ends below its start", text), "write it as START:END:STEP");
  // The margin keeps the last step of 0.1:0.3:0.1.
  const double count = std::floor((end - start) / step + 1e-9) + 1;
  if (count > limits::kMaxSteps) throw too_many_steps(fmt::format("'{}' has", text));
  std::vector<double> rates(static_cast<size_t>(count));
  for (size_t index = 0; index < rates.size(); ++index) rates[index] = start + static_cast<double>(index) * step;
  return rates;
}

void refuse_contradictions(const Arguments& arguments) {
  refuse_together(arguments, "--qps", "--sweep", "--qps is one rate and --sweep several; choose one");
  refuse_together(arguments, "--qps", "--slo", "--slo finds the rate itself; to check one rate, use --require");
  refuse_together(arguments, "--sweep", "--slo", "--slo finds the rates itself; to check a sweep, use --require");
  refuse_together(arguments, "--duration", "--iters", "a run ends after a time or after a count; choose one");
  refuse_together(arguments, "--duration", "--sweep", "the length of a sweep's steps is --sweep-duration");
  refuse_together(arguments, "--iters", "--sweep", "the length of a sweep's steps is --sweep-duration");
  refuse_together(arguments, "--iters", "--slo", "the length of the search's steps is --sweep-duration");
  refuse_together(arguments, "--bw-only", "--slo", "--slo needs the timestamps that --bw-only leaves out");
  refuse_together(arguments, "--repeat", "--slo", "repeat the rate that it found, with --qps");
  refuse_together(arguments, "--peer-cpus", "HOST", "give that host's 'rackgauge serve' a --cpus");
}

void read_offered_load(const Arguments& arguments, Plan& plan) {
  if (const auto rate = arguments.get("--qps", parse_offered_rate)) plan.rates = {*rate};
  if (const auto rates = arguments.get("--sweep", parse_sweep)) {
    plan.rates = *rates;
    plan.procedure = rates->empty() ? Procedure::kAutoSweep : Procedure::kSweep;
  }
  plan.slo = arguments.get("--slo", Requirement::parse_slo);
  if (plan.slo) plan.procedure = Procedure::kSloSearch;

  plan.arrival = arguments.get("--arrival", Arrival::parse).value_or(plan.arrival);
  if (plan.arrival.kind != Arrival::Kind::kConstant && plan.procedure == Procedure::kSingle && plan.rates.empty()) {
    throw usage_error("--arrival has no effect on an unpaced run", "add --qps, --sweep or --slo");
  }
  plan.seed = arguments.get("--seed", parse_count).value_or(plan.seed);
}

void read_depth(const Arguments& arguments, Plan& plan) {
  const std::optional<bool> pipeline = arguments.get("--mode", one_of(kModes));
  const std::optional<uint64_t> depth = arguments.get("--depth", count_up_to(limits::kMaxDepth));
  const bool searches = plan.searches();
  if (pipeline == false && depth.value_or(1) > 1) {
    throw usage_error(
        fmt::format("--mode sequential has one operation in flight, which contradicts --depth {}", *depth),
        "leave out one of them");
  }
  if (pipeline == false && searches && !depth) {
    throw usage_error(
        fmt::format("--mode sequential contradicts {}, which implies pipeline", plan.slo ? "--slo" : "--sweep auto"),
        "to search with one operation in flight, use --depth 1");
  }
  plan.pipeline = pipeline.value_or(depth || searches);
  plan.workload.depth = depth.value_or(plan.pipeline ? kDefaultDepth : 1);
}

void read_lengths(const Arguments& arguments, Plan& plan) {
  if (arguments.has("--sweep-duration") && plan.procedure == Procedure::kSingle) {
    throw usage_error("--sweep-duration has no effect without --sweep or --slo",
                      "the length of a single run is --duration");
  }
  plan.warmup = arguments.get("--warmup", time_from(0)).value_or(plan.warmup);
  plan.sweep_duration =
      arguments.get("--sweep-duration", time_from(limits::kMinDuration)).value_or(plan.sweep_duration);
  plan.duration = arguments.get("--duration", time_from(limits::kMinDuration))
                      .value_or(plan.slo ? kConfirmationSteps * plan.sweep_duration : plan.duration);
  plan.passes = arguments.get("--repeat", count_up_to(limits::kMaxSteps)).value_or(1);
  plan.iters = arguments.get("--iters", count_up_to(limits::kMaxIters));
  if (plan.iters && !plan.rates.empty() &&
      static_cast<double>(*plan.iters) / plan.rates.front() > to_seconds(limits::kMaxDuration)) {
    throw usage_error("--iters at this --qps would take more than 90 days", "lower --iters or raise --qps");
  }
}

void read_link(const Arguments& arguments, const Topology& topology, Plan& plan) {
  const HostAndPort peer = host_and_port_from(arguments, "HOST", 1);
  plan.peer = {.host = peer.host,
               .port = peer.port,
               .token = token_from(arguments),
               .cpus = cpus_from(arguments, "--peer-cpus", topology)};
  plan.peer.kind = arguments.get("--peer", one_of(kPeerKinds)).value_or(plan.peer.kind);
  if (plan.peer.kind != PeerKind::kRackgauge && !plan.peer.port) plan.peer.port = kPerftestPort;
  plan.cpus = cpus_from(arguments, "--cpus", topology);

  const auto named_transport = [](std::string_view name) { return &find_named(transports(), name); };
  const Transport& transport =
      *arguments.get("--transport", named_transport).value_or(named_transport(peer.host.empty() ? "shm" : "tcp"));
  plan.workload.transport = &transport;
  plan.device = arguments
                    .get("--device",
                         [&](const std::string& name) {
                           transport.check_device(name);
                           return name;
                         })
                    .value_or("");
}

void read_operations(const Arguments& arguments, Plan& plan) {
  Workload& workload = plan.workload;
  // An echo, the usual default, is something that a perftest server cannot do.
  if (plan.peer.kind == PeerKind::kPerftestBandwidth) workload.op = Op::kWrite;
  if (plan.peer.kind == PeerKind::kPerftestLatency) workload.op = Op::kRead;
  workload.op = arguments.get("--op", one_of(kOps)).value_or(workload.op);
  plan.sizes = arguments.get("--size", [](std::string_view text) { return parse_list(text, parse_size); })
                   .value_or(std::vector{is_atomic(workload.op) ? kAtomicSize : kDefaultSize});
  workload.max_size = std::ranges::max(plan.sizes);
  workload.threads = arguments.get("--threads", count_up_to(limits::kMaxThreads)).value_or(workload.threads);
  workload.verify = arguments.has("--verify");
  workload.wait = arguments.get("--wait", one_of(kWaitModes)).value_or(workload.wait);
  workload.timeout = timeout_from(arguments);
  workload.bidirectional = arguments.has("--bidirectional");
  workload.tuning = tuning_from(arguments);
  plan.timed = !arguments.has("--bw-only");
  plan.requirements = arguments.all("--require", Requirement::parse);
}

void read_explanation(const Arguments& arguments, Plan& plan) {
  refuse_together(arguments, "--no-explain", "--metric", "leave out one of them");
  plan.explains = !arguments.has("--no-explain");
  plan.command = arguments.all(kTyped, std::identity());
  std::vector<std::string> metrics;
  for (const std::string& list : arguments.all("--metric", std::identity())) {
    for (const std::string_view name : split(list, ',')) metrics.emplace_back(name);
  }
  cpu::check_metric_names(metrics, system_files_from(arguments));
  plan.workload.metrics = fmt::to_string(fmt::join(metrics, ","));
}

void check_perftest_peer(const Arguments& arguments, const Plan& plan) {
  if (plan.peer.kind == PeerKind::kRackgauge) return;
  if (plan.peer.host.empty()) throw usage_error("--peer needs a HOST", "name the host where perftest's server runs");
  refuse_together(arguments, "--peer", "--token-file", "perftest has no tokens");
  if (const std::string obstacle = beyond_perftest(plan.workload); !obstacle.empty()) {
    throw usage_error(
        fmt::format("--peer {} cannot take part in {}", *arguments.text("--peer"), obstacle),
        "use --transport verbs with --op write, read, cas or faa; for the rest, run 'rackgauge serve' there");
  }
}

void check_whole(const Arguments& arguments, const Plan& plan) {
  plan.workload.check();
  check_perftest_peer(arguments, plan);
  if (plan.timed && plan.workload.tuning.number("signal-every").value_or(1) > 1) {
    throw usage_error("--signal-every would leave operations untimed", "add --bw-only");
  }
  for (const uint64_t size : plan.sizes) plan.workload.check_size(size);
  if (plan.sizes.size() *
          std::max<size_t>(plan.rates.size(), plan.procedure == Procedure::kAutoSweep ? kMaxAutoSweepSteps : 1) *
          plan.passes >
      limits::kMaxSteps)
    throw too_many_steps("--size, --sweep and --repeat make");
  const Nanos window = plan.procedure == Procedure::kSingle ? plan.duration : plan.sweep_duration;
  for (const double rate : plan.rates) {
    if (plan.arrival.burst > 1 && !plan.iters && static_cast<double>(plan.arrival.burst) > rate * to_seconds(window)) {
      throw usage_error(fmt::format("--arrival {} is more than {} ops/s offer in {}", plan.arrival.to_string(),
                                    format_rate(rate), format_time(window)),
                        "use a smaller burst, a higher rate or a longer run");
    }
  }
  if (!plan.timed && std::ranges::any_of(plan.requirements, &Requirement::needs_latency)) {
    throw usage_error("--require limits a latency, which --bw-only does not measure", "leave out --bw-only");
  }
  if (!plan.explains && std::ranges::count(plan.requirements, Requirement::Quantity::kLoss, &Requirement::quantity) > 0)
    throw usage_error("--require limits the loss, which --no-explain does not count", "leave out --no-explain");
  for (const char* flag : {"HOST", "--port", "--token-file", "--peer-cpus", "--bidirectional"}) {
    if (plan.workload.completion_source() == CompletionSource::kNowhere && arguments.has(flag)) {
      throw usage_error(
          fmt::format("--transport {} has no peer, so {} has no effect", plan.workload.transport->name, flag),
          fmt::format("leave out {}", flag));
    }
  }
}

}  // namespace

std::vector<OptionGroup> plan_options() {
  return {
      {"Link",
       {{"HOST", "", "Where 'rackgauge serve' runs; without it, bench starts its own peer"},
        {"--transport", "NAME", list_names(transports()) + " (shm; tcp when HOST is given)"},
        {"--device", "NAME", "The adapter; for tcp, the interface that data leaves by"},
        {"--port", "N", "The server's port (18600)"},
        {"--peer", "NAME", "perftest or perftest-lat: HOST runs a stock ib_*_bw or ib_*_lat server (port 18515)"},
        {"--token-file", "FILE", "The secret shared with the server"},
        {"--timeout", "TIME", "Give up on a silent peer (5s)"}}},
      {"Operations",
       {{"--op", "NAME", list_names(kOps) + " (echo)"},
        {"--size", "BYTES,...", "1 to 64MiB; a list gives one step each (64; cas and faa are always 8)"},
        {"--mode", "NAME", "sequential: one in flight (the default); pipeline: up to --depth"},
        {"--depth", "N", "Operations in flight per thread (128); implies pipeline"},
        {"--bidirectional", "", "The peer offers the same load back; results add both directions"},
        {"--verify", "", "Check every byte that arrives"},
        {"--bw-only", "", "Count operations without timing them"}}},
      {"Workers",
       {{"--threads", "N", "Workers, each with its own connection (1)"},
        {"--cpus", "LIST", "Pin worker i to the i-th of these, such as 2-5,8 (chosen for you)"},
        {"--peer-cpus", "LIST", "The CPUs of the peer that bench starts"},
        {"--wait", "NAME", list_names(kWaitModes) + ": what idle workers do, at both ends (spin)"}}},
      {"Offered load",
       {{"--qps", "RATE", "Operations per second per thread, such as 50k or 0.5 (unpaced)"},
        {"--sweep", "RATES", "START:END:STEP or a list, per thread; or auto, to find the peak and the knee"},
        {"--slo", "LIMIT", "Find the highest rate that keeps a limit such as p99=50us"},
        {"--arrival", "NAME", "constant, poisson, burst:N (constant)"},
        {"--seed", "N", "For poisson arrivals (1)"}}},
      {"Length",
       {{"--duration", "TIME", "Of a single run (3s), or of the run that confirms --slo (3 steps)"},
        {"--iters", "N", "End a single run after this many operations per thread"},
        {"--sweep-duration", "TIME", "Of each step of --sweep or --slo (1s)"},
        {"--warmup", "TIME", "Unmeasured lead-in to each step (200ms)"},
        {"--repeat", "N", "Run every step this often, which gives 'rackgauge compare' its confidence intervals (1)"}}},
      {"Explanation",
       {{"--metric", "LIST", "Also count these of 'rackgauge metrics' at both ends", true, 'M'},
        {"--no-explain", "", "Keep no counters, and do not attribute the tail"}}},
      {"Verdict",
       {{"--require", "LIMIT",
         "Exit 3 unless every step, or a search's answer, meets 'p99<50us', 'bw>90Gbit/s', 'rate>1M' or 'loss<0.1%'; "
         "may repeat",
         true}}}};
}

Plan plan_from(const Arguments& arguments, const Topology& topology) {
  refuse_contradictions(arguments);
  Plan plan;
  read_link(arguments, topology, plan);
  read_operations(arguments, plan);
  read_offered_load(arguments, plan);
  read_depth(arguments, plan);
  read_lengths(arguments, plan);
  read_explanation(arguments, plan);
  check_whole(arguments, plan);
  return plan;
}

}  // namespace rackgauge::cli
