#include "mesh/plan.h"

#include "bench/auto_sweep.h"
#include "bench/limits.h"
#include "bench/load_syntax.h"
#include "bench/plan_options.h"
#include "check/node/job.h"
#include "mesh/launch/network.h"
#include "transport/registry.h"

namespace rackgauge::mesh {
namespace {

constexpr uint64_t kUnpacedSize = 64 * kKiB;
constexpr uint32_t kUnpacedDepth = 16;
constexpr Nanos kIdleProbeLength = 50 * kMillisecond;
constexpr Nanos kIdleProbeWarmup = 10 * kMillisecond;
constexpr double kProbeRateBesideLoad = 2000;
constexpr unsigned kMostRetests = 99;

// The job finds its own peers, ports and secret, and repeats what needs it.
constexpr std::array kNotForMesh = {"HOST",     "--ssh",    "--port",   "--peer",    "--token-file",    "--peer-cpus",
                                    "--repeat", "--metric", "--device", "--reverse", "--peer-numa-node"};

struct OtherHelp {
  const char* option;
  const char* help;           // Null keeps that of `bench`.
  const char* shown_default;  // Null shows the plan's value.
};

constexpr auto kOtherHelp = std::to_array<OtherHelp>({
    {"--transport", "tcp, verbs, urma, or shm on one host", nullptr},
    {"--timeout", "Give up on a pair that does not reply for this long; a rank gets 5s more", nullptr},
    {"--op", nullptr, "send; write over verbs and urma; echo when paced"},
    {"--size", nullptr, "64K; 64 when paced"},
    {"--mode", nullptr, "pipeline; as in bench when paced"},
    {"--rate", "Rate of each pair, in total over its threads: 500Mbit/s, or 50k operations a second", nullptr},
    {"--sweep",
     "Measure several rates: auto finds the peak and the knee; or give START:END:STEP or a list, in Mbit/s or ops/s "
     "per thread",
     nullptr},
    {"--sweep-duration", "Length of each step of --sweep or --slo", nullptr},
    {"--threads", nullptr, "as many as fill a link; 1 when paced"},
    {"--depth", "Operations in flight per thread", "16; as in bench when paced"},
    {"--numa-node", "The NUMA node for the workers, queues and buffers of every rank and rail", "each rail's own"},
    {"--wait", nullptr, "spin; sleep where ranks crowd a host"},
    {"--duration", "How long to measure each direction of each pair", nullptr},
    {"--require", "A limit that every pair must meet, such as 'p99<50us', 'bw>90Gbit/s' or 'rate>1M'; may be repeated",
     nullptr},
});

void add_pattern_options(Options& options, MeshPlan& plan) {
  ScheduleOptions& schedule = plan.survey.schedule;
  const Parser<uint64_t> rounds = {"K|all", [](std::string_view text) {
                                     return to_lower(trim(text)) == "all" ? kAllRounds
                                                                          : parsers::count(1, kAllRounds).parse(text);
                                   }};
  options.group("Pattern");
  options.add("--pattern", schedule.pattern, parsers::one_of(kPatterns), "Who sends to whom");
  options
      .add("--rounds", schedule.rounds, rounds,
           "Rounds on each rail; a round is one set of pairs that are measured together")
      .with_default("all for up to 16 ranks, otherwise 8; many-to-one: 1");
  options.add("--parallel", schedule.parallel, parsers::count(1, kMaxRanks), "How many pairs to measure at a time")
      .with_default("all, but ranks on one host take turns");
  options
      .add("--target", schedule.target, parsers::count(0, kMaxRanks - 1),
           "The receiving rank in the first round of many-to-one")
      .placeholder = "RANK";
  options
      .add("--senders", schedule.senders, parsers::count(1, kMaxSenders), "How many ranks send to the target at a time")
      .with_default(fmt::format("all, up to {}", kMaxSenders));
  options
      .add("--probe", plan.probe, parsers::one_of(kProbes),
           "Measure latency with 64 B echoes before or beside the load; none reports the load's own latency")
      .with_default("before, if the load fills the link");
  options
      .add("--control-device", plan.rails.control_device, parsers::text("NAME|SUBNET"),
           "The management network, for MPI's traffic; given a NAME, verbs and urma also set up their pairs over it")
      .with_default("the network that reaches --hosts");
  options.add("--startup-timeout", plan.startup_timeout, parsers::time(limits::kMinTimeout, limits::kMaxTimeout),
              "How long MPI may take to start all ranks");
}

Parser<double> ratio_parser(bool below_one) {
  return {"X", [=](std::string_view text) {
            const double value = parse_rate(text);
            if (value == 0 || (below_one ? value < 1 : value > 1)) return value;
            throw usage_error(
                fmt::format("{} is out of range", text),
                fmt::format("use a ratio {} 1, or 0 to turn this test off", below_one ? "below" : "above"));
          }};
}

void add_outlier_options(Options& options, SurveyPlan& plan) {
  const Parser<Nanos> floor = parsers::time(0, kHour);
  options.group(
      "Outliers (a pair must be past both the ratio and the floor; a second default is for ranks that share a host)");
  options
      .add("--bandwidth-ratio", plan.bandwidth_ratio, ratio_parser(true),
           "An outlier's bandwidth is under this multiple of the baseline")
      .with_default("0.8; 0.4");
  options
      .add("--bandwidth-floor", plan.bandwidth_floor, Parser<double>{"BANDWIDTH", parse_bandwidth},
           "An outlier's bandwidth is at least this far below the baseline")
      .with_default("10KiB/s");
  options
      .add("--latency-ratio", plan.latency_ratio, ratio_parser(false),
           "An outlier's p50 is over this multiple of the baseline")
      .with_default("2; 4");
  options.add("--latency-floor", plan.latency_floor, floor, "An outlier's p50 is at least this far above the baseline")
      .with_default("3us; 250us");
  options
      .add("--tail-ratio", plan.tail_ratio, ratio_parser(false),
           "An outlier's p99 is over this multiple of the baseline")
      .with_default("10");
  options.add("--tail-floor", plan.tail_floor, floor, "An outlier's p99 is at least this far above the baseline")
      .with_default("1ms; 25ms");
  options.add("--retests", plan.retests, parsers::count(1, kMostRetests),
              "How many times to retest each node or link that falls short");
}

void add_expectations(Options& options, MeshPlan& plan) {
  options.group("What the rack should be");
  options
      .add("--expect", plan.rails.expected_bits_per_s,
           Parser<double>{"RATE", [](std::string_view text) { return 8 * parse_expected_rate(text); }},
           "The line rate, such as 400Gbit/s; each pair must carry 90% of the payload that it allows")
      .with_default("the ports' rate");
  const auto parse_ratio = [](std::string_view text) {
    const std::vector<std::string_view> parts = split(text, ':');
    const double ratio =
        parts.size() > 2 ? 0 : parse_rate(parts.front()) / (parts.size() == 2 ? parse_rate(parts.back()) : 1);
    if (ratio >= 1 && std::isfinite(ratio)) return ratio;
    throw usage_error(fmt::format("{} is out of range", text), "give a ratio of 1 or more, such as 3:1");
  };
  options
      .add("--oversubscription", plan.survey.oversubscription, Parser<double>{"RATIO", parse_ratio},
           "The ratio that the fabric is built with, such as 3:1; a higher measured ratio fails")
      .with_default("none; any oversubscription is then inconclusive");
  options.add_switch("--no-check", plan.checks_nodes, "Do not run the node check on each rank first");
  node::add_waiver_option(options, plan.check);
}

void set_memory(MeshPlan& plan, std::string_view text) {
  const std::string word = to_lower(trim(text));
  plan.takes_nearest_gpu = word == "cuda" || word == "rocm";
  const memory::Location location = memory::Location::parse(plan.takes_nearest_gpu ? word + ":0" : word);
  if (!location.is_gpu()) return;
  plan.memory = location;
  // So that the plan is checked with GPU memory. Each path gets the GPUs of its own ends.
  for (const char* end : {"memory", "peer-memory"}) plan.load.workload.tuning.set(end, location.to_string());
}

std::vector<std::string> parse_devices(std::string_view list) {
  std::vector<std::string> names;
  for (const std::string_view name : split(list, ',')) {
    if (name.empty() || std::ranges::count(names, name) > 0)
      throw usage_error(fmt::format("'{}' is not a list of devices", list), "name each once, like eth2,eth3");
    names.emplace_back(name);
  }
  return names;
}

void add_load_options(Options& options, MeshPlan& plan) {
  Plan& load = plan.load;
  load.workload.transport = find_transport("tcp");
  load.workload.timeout = 2 * kSecond;
  load.warmup = 50 * kMillisecond;
  load.duration = load.sweep_duration = 200 * kMillisecond;
  add_plan_options(options, load);
  for (const char* name : kNotForMesh) options.remove(name);
  for (const auto& [name, help, shown_default] : kOtherHelp) {
    if (help != nullptr) options[name].help = help;
    if (shown_default != nullptr) options[name].with_default(shown_default);
  }
  options.group(options["--transport"].group);
  options
      .add("--device", plan.rails.devices, Parser<std::vector<std::string>>{"LIST", parse_devices},
           "The rails to test, such as eth2,eth3 or mlx5_0:1")
      .with_default("the fastest that are in use");
  options
      .add_action("--memory", "MEMORY", "Where buffers are: host; cuda or rocm for each rail's nearest GPU; or cuda:N",
                  [&plan](std::string_view text) { set_memory(plan, text); })
      .with_default("host");
}

bool is_unpaced(const Plan& load) { return load.procedure == Procedure::kSingle && load.rates.empty(); }

// An unpaced load is meant to fill the link. A paced one keeps the defaults of `bench`.
void complete_load(Plan& load, const Options& options) {
  Workload& workload = load.workload;
  refuse_if(load.rates_follow_peak(),
            fmt::format("{} in % would offer a slow pair less than the others, and so hide it",
                        load.procedure == Procedure::kSingle ? "--rate" : "--sweep"),
            "give all pairs the same rate, such as 500Mbit/s; or give no rate, to compare their peaks");
  if (is_unpaced(load)) {
    if (!options.given("--op")) workload.op = workload.transport->capabilities.bandwidth_op;
    if (load.sizes.empty() && !is_atomic(workload.op)) load.sizes = {kUnpacedSize};
    if (workload.depth == 0 && load.mode != Mode::kSequential) workload.depth = kUnpacedDepth;
  }
  rackgauge::complete_from_options(load, options);
}

void complete_rails(MeshPlan& plan, const Options& options) {
  const Transport& transport = *plan.load.workload.transport;
  if (plan.load.workload.completion_source() == CompletionSource::kNowhere)
    throw usage_error(fmt::format("--transport {} has no other end", transport.name), "use tcp, verbs or urma");
  plan.rails.adapters = transport.capabilities.devices == DeviceKind::kAdapter;
  const std::string& control = plan.launch.control_network = plan.rails.control_device;
  const bool is_subnet = Subnet::parse(control).has_value();
  if (!is_subnet && (control.find_first_of("/, ") != std::string::npos || parse_ipv4(control))) {
    throw usage_error("--control-device takes one interface or one IPv4 subnet", "write it like eth0 or 10.1.0.0/16");
  }
  if (is_subnet || !plan.rails.adapters) plan.rails.control_device.clear();
  if (options.given("--device") && transport.capabilities.devices == DeviceKind::kNone)
    throw usage_error(fmt::format("--transport {} has no devices", transport.name), "leave out --device");
}

void check_schedule(const MeshPlan& plan, const Options& options) {
  const ScheduleOptions& schedule = plan.survey.schedule;
  for (const char* name : {"--target", "--senders"}) {
    if (options.given(name) && schedule.pattern != Pattern::kManyToOne)
      throw usage_error(fmt::format("{} has no effect on this pattern", name), "add --pattern many-to-one");
  }
  if (schedule.pattern == Pattern::kPairs) return;
  if (schedule.parallel)
    throw usage_error("--parallel would separate senders that are meant to compete", "leave it out");
  if (plan.load.searches()) {
    throw usage_error("--sweep auto and --slo would give each sender different rates",
                      "give --sweep the rates, such as 1k:10k:1k");
  }
}

void choose_probe(MeshPlan& plan, const Options& options) {
  const Plan& load = plan.load;
  // The latency of a load that keeps its queue full shows only the queue's depth.
  if (!options.given("--probe") && is_unpaced(load) && load.workload.depth > 1 && load.timed)
    plan.probe = Probe::kBefore;
  if (plan.probe == Probe::kBeside && load.iters)
    throw usage_error("--probe beside needs to know how long the load lasts", "use --duration in place of --iters");
  if (plan.probe != Probe::kNone && load.slo)
    throw usage_error("--slo limits the load's own latency, which --probe would replace", "leave out --probe");
}

// Of the load's options, the probe takes those that choose the path or the waiting.
Plan probe_plan(const Plan& load, Probe probe) {
  Plan echoes;
  echoes.workload.transport = load.workload.transport;
  echoes.workload.timeout = load.workload.timeout;
  echoes.workload.wait = load.workload.wait;
  echoes.workload.tuning = load.workload.tuning.only(TransportOption::kChoosesPath);
  echoes.cpus = load.cpus;
  echoes.numa = load.numa;
  echoes.warmup = load.warmup;
  echoes.duration = load.procedure == Procedure::kSingle ? load.duration : load.sweep_duration;
  if (probe == Probe::kBeside) {
    echoes.rates = {kProbeRateBesideLoad};
  } else {
    echoes.warmup = std::min(echoes.warmup, kIdleProbeWarmup);
    echoes.duration = std::min(echoes.duration, kIdleProbeLength);
  }
  complete(echoes);
  return echoes;
}

// None where the ports' rates are no measure: a limit on the bandwidth replaces them, and checking data is slow.
std::optional<LoadShape> load_shape(const MeshPlan& plan) {
  const Workload& workload = plan.load.workload;
  const auto limits_bandwidth = [](const Requirement& limit) {
    return limit.quantity() == Requirement::Quantity::kBandwidth || limit.quantity() == Requirement::Quantity::kRate;
  };
  if ((std::ranges::any_of(plan.load.requirements, limits_bandwidth) || workload.verify) &&
      !plan.rails.expected_bits_per_s)
    return std::nullopt;
  return LoadShape{workload.depth, plan.rails.adapters, plan.probe == Probe::kBefore};
}

void complete_line_rate(MeshPlan& plan, const Options& options) {
  const Plan& load = plan.load;
  refuse_if(plan.rails.expected_bits_per_s && !is_unpaced(load),
            "--expect needs a load that fills the link, and this one is paced", "leave out --expect, or the rate");
  plan.rails.uses_tcp = load.workload.transport->capabilities.uses_tcp;
  plan.rails.is_bidirectional = load.workload.bidirectional;
  plan.rails.path_mtu = load.workload.tuning.number("mtu");
  plan.survey.threads = load.workload.threads;
  // One operation at a time, or a number of them, is no attempt to fill the link.
  plan.survey.adds_threads = is_unpaced(load) && load.workload.depth > 1 && !load.iters &&
                             !options.given("--threads") && !options.given("--cpus") &&
                             plan.survey.schedule.pattern != Pattern::kManyToOne;
}

void note_measuring_flags(MeshPlan& plan, const Options& options) {
  for (const std::string& name : plan.measuring_options) {
    const Option& option = options[name];
    if (option.typed.empty()) continue;
    const std::string value = option.value && !option.is_switch() ? option.value() : "";
    plan.measuring_flags[name] =
        value.empty() && !option.is_switch() ? fmt::to_string(fmt::join(option.typed, " " + name + " ")) : value;
  }
}

}  // namespace

void add_mesh_options(Options& options, MeshPlan& plan) {
  const size_t others = options.all().size();
  add_pattern_options(options, plan);
  add_load_options(options, plan);
  add_transport_options(options, plan.load.workload.tuning, TransportOption::kNamesEndpoint);
  for (size_t index = others; index < options.all().size(); ++index)
    plan.measuring_options.insert(options.all()[index].name);
  for (const char* name : {"--startup-timeout", "--control-device", "--timeout"}) plan.measuring_options.erase(name);
  add_expectations(options, plan);
  add_outlier_options(options, plan.survey);
  add_system_file_options(options, plan.files);
  options.mark_common({"--pattern", "--rounds", "--device", "--expect"});
}

void complete_from_options(MeshPlan& plan, const Options& options) {
  Plan& load = plan.load;
  note_measuring_flags(plan, options);
  complete_load(load, options);
  complete_rails(plan, options);
  check_schedule(plan, options);
  choose_probe(plan, options);
  complete_line_rate(plan, options);
  plan.check.files = plan.files;
  plan.wait_is_given = options.given("--wait");
  plan.echoes = probe_plan(load, plan.probe);
  plan.survey.load = load_shape(plan);
  plan.survey.steps =
      load.sizes.size() *
      (load.procedure == Procedure::kAutoSweep ? kMaxAutoSweepSteps : std::max<size_t>(load.rates.size(), 1));
}

}  // namespace rackgauge::mesh
