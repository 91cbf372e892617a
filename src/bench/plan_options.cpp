#include "bench/plan_options.h"

#include <algorithm>
#include <cmath>

#include "base/host_and_port.h"
#include "bench/control/auth.h"
#include "bench/limits.h"
#include "bench/remote/perftest_server.h"
#include "bench/search.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

constexpr uint64_t kDefaultSize = 64;
constexpr uint32_t kPipelineDepth = 128;
// The run that confirms an SLO is as long as this many steps of its search.
constexpr int kConfirmationSteps = 3;

struct Contradiction {
  const char* one;
  const char* other;
  const char* hint;  // With {} for `instead`.
  const char* instead = "";
};

constexpr auto kContradictions = std::to_array<Contradiction>({
    {"--qps", "--sweep", "the first is one rate and the second several; choose one"},
    {"--qps", "--slo", "the search finds the rate itself; to check one rate, use {}", "--require"},
    {"--sweep", "--slo", "the search finds the rates itself; to check a sweep, use {}", "--require"},
    {"--duration", "--iters", "a run ends after a time or after a count; choose one"},
    {"--duration", "--sweep", "the length of a sweep's steps is {}", "--sweep-duration"},
    {"--iters", "--sweep", "the length of a sweep's steps is {}", "--sweep-duration"},
    {"--iters", "--slo", "the length of the search's steps is {}", "--sweep-duration"},
    {"--repeat", "--slo", "repeat the rate that it found, with {}", "--qps"},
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
  options.add("--token-file", plan.peer.token, parsers::token_file(), "The secret shared with the server");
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

// Each value goes through its option's parser, which alone knows the range.
void check_ranges(const Plan& plan) {
  BoundPlan copy;
  copy.plan = plan;
  for (const auto& [name, value] : copy.options.values()) copy.options.set(name, value);
  try {
    for (const double rate : plan.rates) checked_rate(rate);
  } catch (const Error& error) {
    throw usage_error(
        fmt::format("{}: {}", flag(plan.procedure == Procedure::kSingle ? "--qps" : "--sweep"), error.what()),
        error.hint());
  }
}

void choose_defaults(Plan& plan) {
  Workload& workload = plan.workload;
  if (workload.transport == nullptr) workload.transport = find_transport(plan.peer.host.empty() ? "shm" : "tcp");
  if (plan.peer.kind != PeerKind::kRackgauge && !plan.peer.port) plan.peer.port = kPerftestPort;
  if (plan.sizes.empty()) plan.sizes = {is_atomic(workload.op) ? kAtomicSize : kDefaultSize};
  workload.max_size = std::ranges::max(plan.sizes);
  if (plan.mode == Mode::kSequential && plan.searches() && workload.depth == 0) {
    throw usage_error(fmt::format("{} sequential contradicts {}, which implies pipeline", flag("--mode"),
                                  plan.slo ? flag("--slo") : flag("--sweep") + " auto"),
                      fmt::format("to search with one operation in flight, use {} 1", flag("--depth")));
  }
  if (!plan.mode) plan.mode = workload.depth > 0 || plan.searches() ? Mode::kPipeline : Mode::kSequential;
  if (workload.depth == 0) workload.depth = plan.mode == Mode::kPipeline ? kPipelineDepth : 1;
}

void check_workload(const Plan& plan) {
  plan.workload.check();
  for (const uint64_t size : plan.sizes) plan.workload.check_size(size);
}

void check_link(const Plan& plan) {
  const Workload& workload = plan.workload;
  const PeerPlan& peer = plan.peer;
  try {
    if (!plan.device.empty()) workload.transport->check_device(plan.device);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", flag("--device"), error.what()), error.hint(), error.kind());
  }
  if (!peer.cpus.empty() && !peer.host.empty()) {
    throw usage_error(fmt::format("{} cannot be combined with {}", flag("--peer-cpus"), flag("HOST")),
                      fmt::format("give that host's 'rackgauge serve' a {}", flag("--cpus")));
  }
  const std::initializer_list<Named<bool>> needs_a_peer = {{"HOST", !peer.host.empty()},
                                                           {"--port", peer.port.has_value()},
                                                           {"--token-file", !peer.token.empty()},
                                                           {"--peer-cpus", !peer.cpus.empty()},
                                                           {"--bidirectional", workload.bidirectional}};
  for (const auto& [option, is_set] : needs_a_peer) {
    if (!is_set || workload.completion_source() != CompletionSource::kNowhere) continue;
    throw usage_error(fmt::format("{} {} has no peer, so {} has no effect", flag("--transport"),
                                  workload.transport->name, flag(option)),
                      "leave out " + flag(option));
  }
}

void check_perftest_peer(const Plan& plan) {
  if (plan.peer.kind == PeerKind::kRackgauge) return;
  if (plan.peer.host.empty())
    throw usage_error(fmt::format("{} needs a {}", flag("--peer"), flag("HOST")),
                      "name the host where perftest's server runs");
  if (!plan.peer.token.empty()) {
    throw usage_error(fmt::format("{} cannot be combined with {}", flag("--peer"), flag("--token-file")),
                      "perftest has no tokens");
  }
  if (const std::string obstacle = beyond_perftest(plan.workload); !obstacle.empty()) {
    throw usage_error(
        fmt::format("{} {} cannot take part in {}", flag("--peer"), name_of(kPeerKinds, plan.peer.kind), obstacle),
        fmt::format("use {} verbs with {} write, read, cas or faa; for the rest, run 'rackgauge serve' there",
                    flag("--transport"), flag("--op")));
  }
}

void check_load(const Plan& plan) {
  if (plan.mode == Mode::kSequential && plan.workload.depth > 1) {
    throw usage_error(fmt::format("{} sequential has one operation in flight, which contradicts {} {}", flag("--mode"),
                                  flag("--depth"), plan.workload.depth),
                      "leave out one of them");
  }
  const size_t steps =
      std::max<size_t>(plan.rates.size(), plan.procedure == Procedure::kAutoSweep ? kMaxAutoSweepSteps : 1);
  if (plan.sizes.size() * steps * plan.repeat > limits::kMaxSteps)
    throw too_many_steps(fmt::format("{}, {} and {} make", flag("--size"), flag("--sweep"), flag("--repeat")));
  const Nanos window = plan.procedure == Procedure::kSingle ? plan.duration : plan.sweep_duration;
  for (const double rate : plan.rates) {
    if (static_cast<double>(plan.iters.value_or(0)) / rate > to_seconds(limits::kMaxDuration)) {
      throw usage_error(fmt::format("{} at this {} would take more than 90 days", flag("--iters"), flag("--qps")),
                        fmt::format("lower {} or raise {}", flag("--iters"), flag("--qps")));
    }
    if (plan.arrival.burst > 1 && !plan.iters && static_cast<double>(plan.arrival.burst) > rate * to_seconds(window)) {
      throw usage_error(fmt::format("{} {} is more than {} ops/s offer in {}", flag("--arrival"),
                                    plan.arrival.to_string(), format_rate(rate), format_time(window)),
                        "use a smaller burst, a higher rate or a longer run");
    }
  }
}

// Whether the run measures all that it is asked about.
void check_measurements(const Plan& plan) {
  if (plan.timed && plan.workload.tuning.number("signal-every").value_or(1) > 1)
    throw usage_error(flag("--signal-every") + " would leave operations untimed", "add " + flag("--bw-only"));
  if (!plan.timed && (plan.slo || std::ranges::any_of(plan.requirements, &Requirement::needs_latency))) {
    throw usage_error(fmt::format("{} limits a latency, which {} does not measure",
                                  flag(plan.slo ? "--slo" : "--require"), flag("--bw-only")),
                      "leave out " + flag("--bw-only"));
  }
  if (!plan.explains &&
      std::ranges::count(plan.requirements, Requirement::Quantity::kLoss, &Requirement::quantity) > 0) {
    throw usage_error(
        fmt::format("{} limits the loss, which {} does not count", flag("--require"), flag("--no-explain")),
        "leave out " + flag("--no-explain"));
  }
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

Parser<std::string> parsers::token_file() { return {"FILE", control::read_token_file}; }

void add_plan_options(Options& options, Plan& plan) {
  add_link_options(options, plan);
  options["--token-file"].input();
  add_operation_options(options, plan);
  add_load_options(options, plan);
  add_verdict_options(options, plan);
}

void complete_from_options(Plan& plan, const Options& options) {
  const auto given = [&](const char* name) { return options.find(name) != nullptr && options.given(name); };
  for (const auto& [one, other, hint, instead] : kContradictions) {
    if (given(one) && given(other)) options.refuse_together(one, other, fmt::format(fmt::runtime(hint), flag(instead)));
  }
  if (plan.procedure == Procedure::kSingle && given("--sweep-duration")) {
    throw usage_error(
        fmt::format("{} has no effect without {} or {}", flag("--sweep-duration"), flag("--sweep"), flag("--slo")),
        "the length of a single run is " + flag("--duration"));
  }
  if (plan.procedure == Procedure::kSingle && plan.rates.empty() && plan.arrival.kind != Arrival::Kind::kConstant) {
    throw usage_error(flag("--arrival") + " has no effect on an unpaced run",
                      fmt::format("add {}, {} or {}", flag("--qps"), flag("--sweep"), flag("--slo")));
  }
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
  validate(plan);
}

void validate(const Plan& plan) {
  if (plan.workload.transport == nullptr || plan.workload.depth == 0 || plan.sizes.empty())
    throw std::logic_error("a plan has not been completed");
  check_ranges(plan);
  check_workload(plan);
  check_link(plan);
  check_perftest_peer(plan);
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
