#include "bench/plan_options.h"

#include "bench/control/auth.h"
#include "bench/limits.h"
#include "bench/remote/remote.h"
#include "bench/search.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

constexpr uint64_t kDefaultSize = 64;
constexpr uint32_t kPipelineDepth = 128;
// The run that confirms an SLO is as long as this many steps of its search.
constexpr int kConfirmationSteps = 3;

// Two options that cannot be given together, and the hint.
constexpr auto kContradictions = std::to_array<std::array<const char*, 3>>({
    {"--qps", "--sweep", "--qps is one rate and --sweep several; choose one"},
    {"--qps", "--slo", "--slo finds the rate itself; to check one rate, use --require"},
    {"--sweep", "--slo", "--slo finds the rates itself; to check a sweep, use --require"},
    {"--duration", "--iters", "a run ends after a time or after a count; choose one"},
    {"--duration", "--sweep", "the length of a sweep's steps is --sweep-duration"},
    {"--iters", "--sweep", "the length of a sweep's steps is --sweep-duration"},
    {"--iters", "--slo", "the length of the search's steps is --sweep-duration"},
    {"--repeat", "--slo", "repeat the rate that it found, with --qps"},
    {"--reverse", "--bidirectional", "--bidirectional already loads both directions"},
    {"--no-explain", "--metric", "leave out one of them"},
});

double checked_rate(double rate) {
  if (rate >= limits::kMinRate && rate <= limits::kMaxRate) return rate;
  throw usage_error(fmt::format("a rate of {} is out of range", rate),
                    "use 0.000001 to 10G; without a rate the load is unpaced");
}

Error too_many_steps(std::string_view what) {
  return usage_error(fmt::format("{} more than {} steps", what, limits::kMaxSteps),
                     fmt::format("take larger steps, or use {} auto", flag("--sweep")));
}

// Empty for "auto".
std::vector<double> parse_sweep(std::string_view text) {
  std::vector<double> rates;
  if (to_lower(trim(text)) == "auto") return rates;
  const std::vector<std::string_view> range = split(text, ':');
  if (range.size() != 1 && range.size() != 3)
    throw usage_error(fmt::format("'{}' is not a sweep", text), "write it like 10k:100k:10k, 10k,50k,200k or auto");
  for (const std::string_view rate : range.size() == 1 ? split(text, ',') : range)
    rates.push_back(checked_rate(parse_rate(rate)));
  if (range.size() == 1) return rates;

  const double start = rates[0];
  const double end = rates[1];
  const double step = rates[2];
  if (end < start) throw usage_error(fmt::format("'{}' ends below its start", text), "write it as START:END:STEP");
  // The margin keeps the last step of 0.1:0.3:0.1, which rounding would lose.
  const double count = std::floor((end - start) / step + 1e-9) + 1;
  if (count > limits::kMaxSteps) throw too_many_steps(fmt::format("'{}' has", text));
  rates.resize(static_cast<size_t>(count));
  for (size_t index = 0; index < rates.size(); ++index) rates[index] = start + static_cast<double>(index) * step;
  return rates;
}

void add_link_options(Options& options, Plan& plan) {
  const Parser<const Transport*> transport = {
      "NAME", [](std::string_view name) { return &find_named(transports(), name); },
      [](const Transport* chosen) { return std::string(chosen == nullptr ? "" : chosen->name); }};
  options.group("Link");
  options.add_action("HOST", "", "Where 'rackgauge serve' runs; without it, bench starts its own peer",
                     [&plan](std::string_view text) { plan.peer.host = parsers::host_and_port(1).parse(text).host; });
  Option& chosen = options.add("--transport", plan.workload.transport, transport, list_names(transports()))
                       .with_scope(Scope::kBothEnds);
  if (plan.workload.transport == nullptr) chosen.with_default("shm; tcp when HOST is given");
  options.add("--device", plan.device, parsers::text("NAME"),
              "The adapter; for tcp, the interface that data leaves by");
  options.add("--port", plan.peer.port, parsers::count(1, UINT16_MAX), "The server's port")
      .with_default(std::to_string(kDefaultPort));
  options.add("--peer", plan.peer.kind, parsers::one_of(kPeerKinds),
              fmt::format("With perftest or perftest-lat, HOST runs a stock ib_*_bw or ib_*_lat server, on port {}",
                          kPerftestPort));
  add_token_option(options, "The secret shared with the server");
  options
      .add("--timeout", plan.workload.timeout, parsers::time(limits::kMinTimeout, limits::kMaxTimeout),
           "Give up on a silent peer")
      .with_scope(Scope::kBothEnds);
}

void add_operation_options(Options& options, Plan& plan) {
  Workload& workload = plan.workload;
  options.group("Operations", Scope::kBothEnds);
  options.add("--op", workload.op, parsers::one_of(kOps), "What each operation does");
  options
      .add("--size", plan.sizes, parsers::list(parsers::size(1, limits::kMaxSize)),
           fmt::format("1 B to {}; a list gives one step each", format_size(limits::kMaxSize)))
      .with_default(fmt::format("{}; cas and faa are always {}", kDefaultSize, kAtomicSize))
      .placeholder = "BYTES,...";
  options.add("--mode", plan.mode, parsers::one_of(kModes), "One operation in flight, or up to --depth")
      .with_default("sequential")
      .with_scope(Scope::kCommand);
  options
      .add("--depth", workload.depth, parsers::count(1, limits::kMaxDepth),
           "Operations in flight per thread; implies pipeline")
      .with_default(std::to_string(kPipelineDepth));
  options.add_switch("--bidirectional", workload.bidirectional,
                     "The peer offers the same load back; results add both directions");
  options.add_switch("--reverse", workload.reverse, "The peer offers the load, and this end answers");
  options.add_switch("--verify", workload.verify, "Check every byte that arrives");
  options.add_switch("--bw-only", plan.timed, "Count operations without timing them").with_scope(Scope::kCommand);

  options.group("Workers");
  options
      .add("--threads", workload.threads, parsers::count(1, limits::kMaxThreads),
           "Workers, each with its own connection")
      .with_scope(Scope::kBothEnds);
  options.add("--cpus", plan.cpus, parsers::cpus(), "Pin worker i to the i-th of these, such as 2-5,8")
      .with_default("chosen for you");
  options.add("--peer-cpus", plan.peer.cpus, parsers::cpus(), "The CPUs of the peer that bench starts");
  options.add("--wait", workload.wait, parsers::one_of(kWaitModes), "What idle workers do, at both ends")
      .with_scope(Scope::kBothEnds);
}

void add_load_options(Options& options, Plan& plan) {
  options.group("Offered load");
  options
      .add_action("--qps", "RATE", "Operations per second per thread, such as 50k or 0.5",
                  [&plan](std::string_view text) { plan.rates = {checked_rate(parse_rate(text))}; })
      .with_default("unpaced");
  options.add_action("--sweep", "RATES", "START:END:STEP or a list, per thread; or auto, to find the peak and the knee",
                     [&plan](std::string_view text) {
                       plan.rates = parse_sweep(text);
                       plan.procedure = plan.rates.empty() ? Procedure::kAutoSweep : Procedure::kSweep;
                     });
  options.add_action("--slo", "LIMIT", "Find the highest rate that keeps a limit such as p99=50us",
                     [&plan](std::string_view text) {
                       plan.slo = Requirement::parse_slo(text);
                       plan.procedure = Procedure::kSloSearch;
                     });
  options.add("--arrival", plan.arrival, Parser<Arrival>{"NAME", Arrival::parse, &Arrival::to_string},
              "constant, poisson, burst:N");
  options.add("--seed", plan.seed, parsers::count(0, UINT64_MAX), "For poisson arrivals");

  const Parser<Nanos> window = parsers::time(limits::kMinDuration, limits::kMaxDuration);
  options.group("Length");
  options.add(
      "--duration", plan.duration, window,
      fmt::format("Of a single run, or in place of {} steps for the run that confirms --slo", kConfirmationSteps));
  options.add("--iters", plan.iters, parsers::count(1, limits::kMaxIters),
              "End a single run after this many operations per thread");
  options.add("--sweep-duration", plan.sweep_duration, window, "Of each step of --sweep or --slo");
  options.add("--warmup", plan.warmup, parsers::time(0, limits::kMaxDuration), "Unmeasured lead-in to each step");
  options.add("--repeat", plan.repeat, parsers::count(1, limits::kMaxSteps),
              "Run every step this often, which gives 'rackgauge compare' its confidence intervals");
}

void add_verdict_options(Options& options, Plan& plan) {
  std::string& metrics = plan.workload.metrics;
  options.group("Explanation");
  Option& metric = options.add_action(
      "--metric", "LIST", "Also count these of 'rackgauge metrics' at both ends",
      [&metrics](std::string_view names) { metrics.append(metrics.empty() ? "" : ",").append(names); });
  metric.with_letter('M').with_scope(Scope::kBothEnds).repeats = true;
  metric.value = [&metrics] { return metrics; };
  plan.explains = true;
  options.add_switch("--no-explain", plan.explains, "Keep no counters, and do not attribute the tail");

  options.group("Verdict");
  options.add_many("--require", plan.requirements, Parser<Requirement>{"LIMIT", Requirement::parse},
                   "Exit 3 unless every step, or a search's answer, meets 'p99<50us', 'bw>90Gbit/s', 'rate>1M' or "
                   "'loss<0.1%'; may repeat");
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

// Puts the option in front of what `check` throws.
void naming(std::string_view option, const std::function<void()>& check) try { check(); } catch (const Error& error) {
  throw Error(fmt::format("{}: {}", flag(option), error.what()), error.hint(), error.kind());
}

// Each value goes through its option's parser, which alone knows the range.
void check_ranges(const Plan& plan) {
  BoundPlan copy;
  copy.plan = plan;
  for (const auto& [name, value] : copy.options.values()) copy.options.set(name, value);
  for (const double rate : plan.rates)
    naming(plan.procedure == Procedure::kSingle ? "--qps" : "--sweep", [&] { checked_rate(rate); });
}

void choose_defaults(Plan& plan) {
  Workload& workload = plan.workload;
  if (workload.transport == nullptr) workload.transport = find_transport(plan.peer.host.empty() ? "shm" : "tcp");
  if (plan.peer.kind != PeerKind::kRackgauge && !plan.peer.port) plan.peer.port = kPerftestPort;
  if (plan.sizes.empty()) plan.sizes = {is_atomic(workload.op) ? kAtomicSize : kDefaultSize};
  workload.max_size = std::ranges::max(plan.sizes);
  refuse_if(
      plan.mode == Mode::kSequential && plan.searches() && workload.depth == 0,
      fmt::format("--mode sequential contradicts {}, which implies pipeline", plan.slo ? "--slo" : "--sweep auto"),
      "to search with one operation in flight, use --depth 1");
  if (!plan.mode) plan.mode = workload.depth > 0 || plan.searches() ? Mode::kPipeline : Mode::kSequential;
  if (workload.depth == 0) workload.depth = plan.mode == Mode::kPipeline ? kPipelineDepth : 1;
}

// What the server checks too.
void check_workload(const Plan& plan) {
  using namespace limits;
  const Workload& workload = plan.workload;
  const Transport& transport = *workload.transport;
  for (const uint64_t size : plan.sizes) workload.check_size(size);
  const uint64_t messages = workload.threads * workload.max_size;
  refuse_if(messages > kMaxBufferBytes,
            fmt::format("--threads times --size is {}, over the limit of {} of buffers", format_size(messages),
                        format_size(kMaxBufferBytes)),
            "lower one of them");
  transport.check(workload.link_spec());
  refuse_if(transport.capabilities.registers_memory && workload.buffer_bytes() > kMaxRegisteredBytes,
            fmt::format("--threads, --queues and --size need {} MiB of buffers, over the limit of {}",
                        workload.buffer_bytes() / kMiB, format_size(kMaxRegisteredBytes)),
            "lower one of them");
  refuse_if(!transport.capabilities.registers_memory && messages * workload.depth > kMaxBytesInFlight,
            fmt::format("--threads times --size times --depth is {}, over the limit of {} in flight",
                        format_size(messages * workload.depth), format_size(kMaxBytesInFlight)),
            "lower one of them");
  refuse_if(workload.verify && transport.simulated,
            fmt::format("--verify has nothing to check on --transport {}, which moves no data", transport.name),
            "leave out --verify, or choose another transport");
}

void check_link(const Plan& plan) {
  const Workload& workload = plan.workload;
  const PeerPlan& peer = plan.peer;
  if (!plan.device.empty()) naming("--device", [&] { workload.transport->check_device(plan.device); });
  refuse_if(!peer.cpus.empty() && !peer.host.empty(), "--peer-cpus cannot be combined with HOST",
            "give that host's 'rackgauge serve' a --cpus");
  const std::initializer_list<Named<bool>> needs_a_peer = {{"HOST", !peer.host.empty()},
                                                           {"--port", peer.port.has_value()},
                                                           {"--token-file", !peer.token.empty()},
                                                           {"--peer-cpus", !peer.cpus.empty()},
                                                           {"--bidirectional", workload.bidirectional},
                                                           {"--reverse", workload.reverse}};
  for (const auto& [option, is_set] : needs_a_peer) {
    refuse_if(is_set && workload.completion_source() == CompletionSource::kNowhere,
              fmt::format("--transport {} has no peer, so {} has no effect", workload.transport->name, option),
              fmt::format("leave out {}", option));
  }
  if (peer.kind == PeerKind::kRackgauge) return;
  refuse_if(peer.host.empty(), "--peer needs a HOST", "name the host where perftest's server runs");
  refuse_if(!peer.token.empty(), "--peer cannot be combined with --token-file", "perftest has no tokens");
  const std::string obstacle = beyond_perftest(workload);
  refuse_if(!obstacle.empty(),
            fmt::format("--peer {} cannot take part in {}", name_of(kPeerKinds, peer.kind), obstacle),
            "use --transport verbs with --op write, read, cas or faa; for the rest, run 'rackgauge serve' there");
}

void check_load(const Plan& plan) {
  refuse_if(
      plan.mode == Mode::kSequential && plan.workload.depth > 1,
      fmt::format("--mode sequential has one operation in flight, which contradicts --depth {}", plan.workload.depth),
      "leave out one of them");
  const size_t steps =
      std::max<size_t>(plan.rates.size(), plan.procedure == Procedure::kAutoSweep ? kMaxAutoSweepSteps : 1);
  if (plan.sizes.size() * steps * plan.repeat > limits::kMaxSteps)
    throw too_many_steps(spell_flags("--size, --sweep and --repeat make"));
  if (plan.rates.empty()) return;
  const double slowest = std::ranges::min(plan.rates);
  const Nanos window = plan.procedure == Procedure::kSingle ? plan.duration : plan.sweep_duration;
  refuse_if(static_cast<double>(plan.iters.value_or(0)) / slowest > to_seconds(limits::kMaxDuration),
            "--iters at this --qps would take more than 90 days", "lower --iters or raise --qps");
  refuse_if(
      plan.arrival.burst > 1 && !plan.iters && static_cast<double>(plan.arrival.burst) > slowest * to_seconds(window),
      fmt::format("--arrival {} is more than {} ops/s offer in {}", plan.arrival.to_string(), format_rate(slowest),
                  format_time(window)),
      "use a smaller burst, a higher rate or a longer run");
}

// Whether the run measures all that it is asked about.
void check_measurements(const Plan& plan) {
  const std::vector<Requirement>& limits = plan.requirements;
  refuse_if(plan.timed && plan.workload.tuning.number("signal-every").value_or(1) > 1,
            "--signal-every would leave operations untimed", "add --bw-only");
  refuse_if(!plan.timed && plan.slo, "--slo needs the timestamps that --bw-only leaves out", "leave out --bw-only");
  refuse_if(!plan.timed && std::ranges::any_of(limits, &Requirement::needs_latency),
            "--require limits a latency, which --bw-only does not measure", "leave out --bw-only");
  refuse_if(!plan.explains && std::ranges::count(limits, Requirement::Quantity::kLoss, &Requirement::quantity) > 0,
            "--require limits the loss, which --no-explain does not count", "leave out --no-explain");
}

}  // namespace

Parser<CpuList> parsers::cpus() {
  return {"LIST", [](std::string_view text) {
            CpuList chosen = parse_cpu_list(text);
            const CpuList permitted = Topology().permitted();
            for (const unsigned cpu : chosen) {
              if (std::ranges::count(permitted, cpu) > 0) continue;
              throw usage_error(fmt::format("CPU {} is not available here", cpu),
                                "choose from " + format_cpu_list(permitted));
            }
            return chosen;
          }};
}

void add_token_option(Options& options, std::string help) {
  options.add_action("--token-file", "FILE", std::move(help), [](std::string_view) {}).input();
}

std::string read_token(const Options& options) {
  std::string token;
  for (const std::string& file : options["--token-file"].typed)
    naming("--token-file", [&] { token = control::read_token_file(file); });
  return token;
}

void add_plan_options(Options& options, Plan& plan) {
  add_link_options(options, plan);
  add_operation_options(options, plan);
  add_load_options(options, plan);
  add_verdict_options(options, plan);
}

void complete_from_options(Plan& plan, const Options& options) {
  const auto given = [&](const char* name) { return options.find(name) != nullptr && options.given(name); };
  for (const auto& [one, other, hint] : kContradictions)
    refuse_if(given(one) && given(other), fmt::format("{} cannot be combined with {}", one, other), hint);
  const bool single = plan.procedure == Procedure::kSingle;
  refuse_if(single && given("--sweep-duration"), "--sweep-duration has no effect without --sweep or --slo",
            "the length of a single run is --duration");
  refuse_if(single && plan.rates.empty() && plan.arrival.kind != Arrival::Kind::kConstant,
            "--arrival has no effect on an unpaced run", "add --qps, --sweep or --slo");
  if (given("--token-file")) plan.peer.token = read_token(options);
  if (given("HOST"))
    merge_port(plan.peer.port, parsers::host_and_port(1).parse(options["HOST"].typed.front()).port, "HOST");
  // A perftest server cannot echo, which is the usual default.
  if (plan.peer.kind != PeerKind::kRackgauge && !given("--op"))
    plan.workload.op = plan.peer.kind == PeerKind::kPerftestLatency ? Op::kRead : Op::kWrite;
  if (plan.slo && !given("--duration"))
    plan.duration = std::min(kConfirmationSteps * plan.sweep_duration, limits::kMaxDuration);
  complete(plan);
}

void complete(Plan& plan) {
  choose_defaults(plan);
  check_ranges(plan);
  check_workload(plan);
  check_link(plan);
  check_load(plan);
  check_measurements(plan);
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
  choose_defaults(bound.plan);
  check_workload(bound.plan);
  if (bound.plan.workload.completion_source() == CompletionSource::kNowhere)
    throw Error("that transport has no server side");
  return bound.plan.workload;
}

}  // namespace rackgauge
