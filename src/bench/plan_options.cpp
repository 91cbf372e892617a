#include "bench/plan_options.h"

#include "bench/limits.h"
#include "bench/load_syntax.h"

namespace rackgauge {
namespace {

// With the pauses between its turns, an automatic sweep then ends in about 15 s.
constexpr Nanos kAutoSweepDuration = 800 * kMillisecond;
// The run that confirms an SLO is as long as this many steps of its search.
constexpr int kConfirmationSteps = 3;

// Two options that cannot be given together, and the hint.
constexpr auto kContradictions = std::to_array<std::array<const char*, 3>>({
    {"--rate", "--qps", "--rate is the total of all threads, and --qps is per thread; choose one"},
    {"--rate", "--sweep", "--rate takes one rate and --sweep takes several, in the same units; choose one"},
    {"--rate", "--slo", "--slo finds the rate itself; to check one rate, use --require"},
    {"--qps", "--sweep", "--qps takes one rate and --sweep takes several; choose one"},
    {"--qps", "--slo", "--slo finds the rate itself; to check one rate, use --require"},
    {"--sweep", "--slo", "--slo finds the rates itself; to check a sweep, use --require"},
    {"--duration", "--iters", "a run ends after a time or after a count; choose one"},
    {"--duration", "--sweep", "the length of a sweep's steps is --sweep-duration"},
    {"--iters", "--sweep", "the length of a sweep's steps is --sweep-duration"},
    {"--iters", "--slo", "the length of the search's steps is --sweep-duration"},
    {"--repeat", "--slo", "to repeat the rate that --slo found, give it as --qps"},
    {"--reverse", "--bidirectional", "--bidirectional already loads both directions"},
    {"--no-explain", "--metric", "leave out one of them"},
});

void add_link_options(Options& options, Plan& plan) {
  add_peer_options(options, plan);
  options.add("--peer", plan.peer.kind, parsers::one_of(kPeerKinds),
              fmt::format("With perftest or perftest-lat, HOST runs a stock ib_*_bw or ib_*_lat server, on port {}",
                          kPerftestPort));
}

void add_operation_options(Options& options, Plan& plan) {
  Workload& workload = plan.workload;
  options.group("Operations", Scope::kBothEnds);
  options.add("--op", workload.op, parsers::one_of(kOps), "What each operation does");
  options
      .add("--size", plan.sizes, parsers::sizes(),
           fmt::format("Message size, 1 B to {}; or a list, or a doubling range such as 64:64K",
                       format_size(limits::kMaxSize)))
      .with_default(fmt::format("{}; cas and faa are always {}", kDefaultSize, kAtomicSize))
      .placeholder = "BYTES,...";
  options.add("--mode", plan.mode, parsers::one_of(kModes), "Keep one operation in flight, or up to --depth")
      .with_default("sequential; pipeline with --rate, --sweep auto or --slo")
      .with_scope(Scope::kCommand);
  options
      .add("--depth", workload.depth, parsers::count(1, limits::kMaxDepth),
           "Operations in flight per thread; implies pipeline")
      .with_default(std::to_string(kPipelineDepth));
  options.add_switch("--bidirectional", workload.bidirectional,
                     "The peer sends the same load back, and the results are the sum of both directions");
  options.add_switch("--reverse", workload.reverse, "The peer offers the load, and this end answers");
  options.add_switch("--verify", workload.verify, "Check every byte that arrives");
  options.add_switch("--bw-only", plan.timed, "Count operations without timing them").with_scope(Scope::kCommand);

  options.group("Workers");
  options
      .add("--threads", workload.threads, parsers::count(1, limits::kMaxThreads),
           "Worker threads, each with its own connection")
      .with_scope(Scope::kBothEnds);
  options.add("--cpus", plan.cpus, parsers::cpus(), "Pin the workers to these CPUs, in order, such as 2-5,8")
      .with_default("chosen for you");
  options.add("--peer-cpus", plan.peer.cpus, Parser<CpuList>{"LIST", parse_cpu_list},
              "The CPUs for a peer that bench starts, on this host or with --ssh");
  add_numa_options(options, plan);
  options.add("--wait", workload.wait, parsers::one_of(kWaitModes), "What idle workers do, at both ends")
      .with_scope(Scope::kBothEnds);
}

void add_load_options(Options& options, Plan& plan) {
  options.group("Offered load");
  const auto offer = [&plan](Rates rates) {
    plan.rates = std::move(rates.values);
    plan.rate_unit = rates.unit;
  };
  options
      .add_action("--rate", "RATE", "Total rate of all threads: 500Mbit/s, 50% of the peak, or 50k operations a second",
                  [offer](std::string_view text) { offer(parse_total_rate(text)); })
      .with_default("unpaced");
  options.add_action("--qps", "RATE", "Operations per second per thread, such as 50k or 0.5",
                     [offer](std::string_view text) { offer(parse_rate_per_thread(text)); });
  options.add_action("--sweep", "RATES",
                     "Measure several rates: auto finds the peak and the knee; or give START:END:STEP or a list, in "
                     "Mbit/s, % or ops/s per thread",
                     [offer, &plan](std::string_view text) {
                       offer(parse_sweep(text));
                       plan.procedure = plan.rates.empty() ? Procedure::kAutoSweep : Procedure::kSweep;
                     });
  options.add_action("--slo", "LIMIT", "Find the highest rate that meets a latency limit such as p99=50us",
                     [&plan](std::string_view text) {
                       plan.slo = Requirement::parse_slo(text);
                       plan.procedure = Procedure::kSloSearch;
                     });
  options.add("--arrival", plan.arrival, Parser<Arrival>{"NAME", Arrival::parse, &Arrival::to_string},
              "How operations are spaced in time: constant, poisson or burst:N");
  options.add("--seed", plan.seed, parsers::count(0, UINT64_MAX), "Random seed for poisson arrivals");

  const Parser<Nanos> window = parsers::time(limits::kMinDuration, limits::kMaxDuration);
  options.group("Length");
  options.add(
      "--duration", plan.duration, window,
      fmt::format("Length of a single run; with --slo, length of the confirming run, which otherwise lasts {} steps",
                  kConfirmationSteps));
  options.add("--iters", plan.iters, parsers::count(1, limits::kMaxIters),
              "End a single run after this many operations per thread");
  options
      .add("--sweep-duration", plan.sweep_duration, window,
           "Length of each step of --sweep or --slo, and of the step that finds the peak for a --rate in %")
      .with_default(
          fmt::format("{}; {} for --sweep auto", format_time(plan.sweep_duration), format_time(kAutoSweepDuration)));
  options.add("--warmup", plan.warmup, parsers::time(0, limits::kMaxDuration), "Unmeasured time before each step");
  options.add("--repeat", plan.repeat, parsers::count(1, limits::kMaxSteps),
              "Run every step this many times, so that 'rackgauge compare' can estimate the noise");
}

void add_verdict_options(Options& options, Plan& plan) {
  std::string& metrics = plan.workload.metrics;
  options.group("Explanation");
  Option& metric = options.add_action(
      "--metric", "LIST", "Also count these CPU metrics at both ends; 'rackgauge metrics' lists them",
      [&metrics](std::string_view names) { metrics.append(metrics.empty() ? "" : ",").append(names); });
  metric.with_letter('M').with_scope(Scope::kBothEnds).repeats = true;
  metric.value = [&metrics] { return metrics; };
  plan.explains = true;
  options.add_switch("--no-explain", plan.explains,
                     "Do not read counters, or look for the causes of the slowest operations");

  options.group("Verdict");
  options.add_many("--require", plan.requirements, Parser<Requirement>{"LIMIT", Requirement::parse},
                   "Exit with status 3 unless every step (or a search's result) meets a limit such as 'p99<50us', "
                   "'bw>90Gbit/s', 'rate>1M' or 'loss<0.1%'; may be repeated");
}

// All the options, on a plan of their own that starts with the defaults.
struct BoundPlan {
  BoundPlan() {
    add_plan_options(options, plan);
    add_transport_options(options, plan.workload.tuning);
  }

  Plan plan;
  Options options;
};

}  // namespace

void add_plan_options(Options& options, Plan& plan) {
  add_link_options(options, plan);
  add_operation_options(options, plan);
  add_load_options(options, plan);
  add_verdict_options(options, plan);
  options.mark_common({"--ssh", "--transport", "--token-file", "--op", "--size", "--threads", "--rate", "--sweep",
                       "--duration", "--require"});
}

void complete_from_options(Plan& plan, const Options& options) {
  const auto given = [&](const char* name) { return options.find(name) != nullptr && options.given(name); };
  for (const auto& [one, other, hint] : kContradictions)
    refuse_if(given(one) && given(other), fmt::format("{} cannot be combined with {}", one, other), hint);
  const bool single = plan.procedure == Procedure::kSingle;
  refuse_if(single && !plan.rates_follow_peak() && given("--sweep-duration"),
            "--sweep-duration has no effect without --sweep or --slo", "the length of a single run is --duration");
  refuse_if(single && plan.rates.empty() && plan.arrival.kind != Arrival::Kind::kConstant,
            "--arrival has no effect on an unpaced run", "add --rate, --qps, --sweep or --slo");
  if (options.find("HOST") != nullptr) complete_peer_options(plan, options);
  // A perftest server cannot echo, which is the usual default.
  if (plan.peer.kind != PeerKind::kRackgauge && !given("--op"))
    plan.workload.op = plan.peer.kind == PeerKind::kPerftestLatency ? Op::kRead : Op::kWrite;
  if (plan.slo && !given("--duration"))
    plan.duration = std::min(kConfirmationSteps * plan.sweep_duration, limits::kMaxDuration);
  if (plan.procedure == Procedure::kAutoSweep && !given("--sweep-duration")) plan.sweep_duration = kAutoSweepDuration;
  if (single && plan.rates_follow_peak() && !given("--sweep-duration"))
    plan.sweep_duration = std::min(plan.sweep_duration, plan.duration);
  complete(plan);
}

void check_option_ranges(const Plan& plan) {
  BoundPlan copy;
  copy.plan = plan;
  for (const auto& [name, value] : copy.options.values()) copy.options.set(name, value);
}

OptionValues workload_options(const Plan& plan) {
  BoundPlan copy;
  copy.plan = plan;
  OptionValues values = copy.options.values();
  std::erase_if(values, [&](const auto& entry) { return copy.options[entry.first].scope == Scope::kCommand; });
  return values;
}

Workload workload_from(const OptionValues& values) {
  BoundPlan bound;
  for (const auto& [name, value] : values) {
    const Option* const option = bound.options.find(name);
    if (option == nullptr || option->scope == Scope::kCommand)
      throw Error(fmt::format("the server takes no option '{:.80}'", name),
                  "run the same release of rackgauge at both ends");
    bound.options.set(name, value);
  }
  if (bound.plan.workload.transport == nullptr) throw Error("the client names no transport");
  complete_workload(bound.plan);
  if (bound.plan.workload.completion_source() == CompletionSource::kNowhere)
    throw Error("that transport has no server side");
  return bound.plan.workload;
}

}  // namespace rackgauge
