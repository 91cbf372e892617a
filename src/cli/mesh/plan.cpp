#include "cli/mesh/plan.h"

#include <algorithm>

#include "bench/limits.h"
#include "bench/plan_options.h"
#include "bench/search.h"
#include "cli/common_options.h"
#include "transport/registry.h"

namespace rackgauge::cli {
namespace {

using mesh::MeshPlan;
using mesh::Pattern;
using mesh::Probe;

constexpr Nanos kIdleProbeLength = 50 * kMillisecond;
constexpr Nanos kIdleProbeWarmup = 10 * kMillisecond;
constexpr double kProbeRateBesideLoad = 2000;
constexpr unsigned kMostRetests = 99;

// The job finds its own peers, ports and secret, and repeats what needs it.
constexpr auto kNotForMesh = std::to_array<std::string_view>(
    {"HOST", "--port", "--peer", "--token-file", "--peer-cpus", "--repeat", "--metric"});

constexpr auto kOtherHelp = std::to_array<Named<std::string_view>>({
    {"--transport", "tcp, verbs, urma, or shm on one host (tcp)"},
    {"--device", "The rails, such as eth2,eth3 or mlx5_0:1 (all that are in use)"},
    {"--timeout", "Give up on a silent pair (2s); a silent rank has 5s more"},
    {"--op", "echo, send, write, read, cas, faa (send; write over verbs and urma; echo when paced)"},
    {"--size", "1 to 64MiB; a list gives one step each (64K; 64 when paced)"},
    {"--mode", "sequential or pipeline (pipeline; sequential when paced)"},
    {"--depth", "Operations in flight per thread (16; as in bench when paced)"},
    {"--wait", "spin, yield or sleep (spin; sleep where ranks crowd a host)"},
    {"--duration", "Of each direction of each pair (200ms)"},
    {"--sweep-duration", "Of each step of --sweep or --slo (200ms)"},
    {"--warmup", "Unmeasured lead-in to each step (50ms)"},
    {"--require", "A pair falls short unless it meets 'p99<50us', 'bw>90Gbit/s' or 'rate>1M'; may repeat"},
});

std::vector<OptionGroup> plan_options() {
  Plan plan;
  Options options;
  add_plan_options(options, plan);
  add_transport_options(options, plan.workload.tuning);
  std::vector<OptionGroup> groups;
  for (const Option& option : options.all()) {
    if (groups.empty() || groups.back().title != option.group) groups.push_back({option.group});
    groups.back().options.push_back({option.name, option.placeholder, option.description(), option.repeats});
  }
  return groups;
}

Plan plan_from(const Arguments& arguments, const Topology& /*topology*/) {
  Plan plan;
  Options options;
  add_plan_options(options, plan);
  add_transport_options(options, plan.workload.tuning);
  for (const Option& option : options.all()) {
    for (const std::string& value : arguments.all(option.name, std::identity())) options.set(option.name, value);
  }
  complete_from_options(plan, options);
  return plan;
}

std::vector<OptionGroup> for_mesh(std::vector<OptionGroup> groups) {
  for (OptionGroup& group : groups) {
    std::erase_if(group.options, [](const OldOption& option) {
      const TransportOption* const declared = find_transport_option(option.name.substr(2));
      return declared != nullptr ? declared->has(TransportOption::kNamesEndpoint)
                                 : std::ranges::count(kNotForMesh, option.name) > 0;
    });
    for (OldOption& option : group.options) {
      const auto other = std::ranges::find(kOtherHelp, option.name, &Named<std::string_view>::name);
      if (other != kOtherHelp.end()) option.help = other->value;
    }
  }
  return groups;
}

// The flags as `bench` would be given them, with the mesh's defaults.
Arguments load_arguments(const Arguments& given) {
  Arguments load;
  for (const OptionGroup& group : mesh_plan_options()) {
    for (const OldOption& option : group.options) {
      if (option.name == "--device") continue;
      for (std::string& value : given.all(option.name, std::identity())) load.add(option.name, std::move(value));
    }
  }
  const auto by_default = [&](const std::string& flag, const char* value) {
    if (!load.has(flag)) load.add(flag, value);
  };
  by_default("--transport", "tcp");
  by_default("--timeout", "2s");
  by_default("--warmup", "50ms");
  const bool has_steps = load.has("--sweep") || load.has("--slo");
  if (has_steps) by_default("--sweep-duration", "200ms");
  if (!has_steps && !load.has("--iters")) by_default("--duration", "200ms");
  if (has_steps || load.has("--qps")) return load;

  const auto word = [&](const char* flag) { return to_lower(trim(*load.text(flag))); };
  const Transport* const transport = find_transport(word("--transport"));
  const Op op = transport != nullptr ? transport->capabilities.bandwidth_op : Op::kSend;
  by_default("--op", std::string(name_of(kOps, op)).c_str());
  if (word("--op") != "cas" && word("--op") != "faa") by_default("--size", "64K");
  if (!load.has("--mode") || word("--mode") == "pipeline") by_default("--depth", "16");
  return load;
}

Plan probe_plan(const Arguments& load, const MeshPlan& plan, const Topology& topology) {
  Arguments echoes;
  for (const std::string_view name : {"--transport", "--timeout", "--wait"}) {
    if (const std::optional<std::string> value = load.text(std::string(name))) echoes.add(std::string(name), *value);
  }
  Plan probe = plan_from(echoes, topology);
  probe.workload.tuning = plan.load.workload.tuning.only(TransportOption::kChoosesPath);
  probe.explains = false;
  probe.cpus = plan.load.cpus;
  probe.warmup = plan.load.warmup;
  probe.duration = plan.load.procedure == Procedure::kSingle ? plan.load.duration : plan.load.sweep_duration;
  if (plan.probe == Probe::kBeside) {
    probe.rates = {kProbeRateBesideLoad};
  } else {
    probe.warmup = std::min(probe.warmup, kIdleProbeWarmup);
    probe.duration = std::min(probe.duration, kIdleProbeLength);
  }
  return probe;
}

auto count_within(uint64_t lowest, uint64_t highest) {
  return [=](std::string_view text) { return parse_count_within(text, lowest, highest); };
}

void read_schedule(const Arguments& arguments, MeshPlan& plan) {
  mesh::ScheduleWish& wish = plan.survey.schedule;
  wish.pattern =
      arguments.get("--pattern", [](std::string_view text) { return find_named(mesh::kPatterns, text).value; })
          .value_or(wish.pattern);
  wish.rounds = arguments.get("--rounds", [](std::string_view text) -> size_t {
    return to_lower(trim(text)) == "all" ? mesh::kAllRounds : parse_count_within(text, 1, mesh::kAllRounds);
  });
  wish.parallel = arguments.get("--parallel", count_within(1, mesh::kMaxRanks));
  wish.target = arguments.get("--target", count_within(0, mesh::kMaxRanks - 1)).value_or(wish.target);
  wish.senders = arguments.get("--senders", count_within(1, mesh::kMaxSenders)).value_or(wish.senders);
  for (const char* flag : {"--target", "--senders"}) {
    if (arguments.has(flag) && wish.pattern != Pattern::kManyToOne)
      throw usage_error(fmt::format("{} has no effect on this pattern", flag), "add --pattern many-to-one");
  }
  if (wish.pattern == Pattern::kPairs) return;
  if (wish.parallel) throw usage_error("--parallel would part senders that are meant to contend", "leave it out");
  if (plan.load.procedure == Procedure::kAutoSweep || plan.load.slo) {
    throw usage_error("--sweep auto and --slo would give each sender other rates",
                      "give --sweep the rates, such as 1k:10k:1k");
  }
}

void read_probe(const Arguments& arguments, MeshPlan& plan) {
  const Plan& load = plan.load;
  // A full queue's latency is only its depth.
  const bool floods = load.procedure == Procedure::kSingle && load.rates.empty() && load.workload.depth > 1;
  plan.probe = arguments.get("--probe", [](std::string_view text) { return find_named(mesh::kProbes, text).value; })
                   .value_or(floods && load.timed ? Probe::kBefore : Probe::kNone);
  if (plan.probe == Probe::kBeside && load.iters)
    throw usage_error("--probe beside needs to know how long the load lasts", "use --duration in place of --iters");
  if (plan.probe != Probe::kNone && load.slo)
    throw usage_error("--slo limits the load's own latency, which --probe would replace", "leave out --probe");
}

void read_tolerance(const Arguments& arguments, mesh::SurveyPlan& plan) {
  const auto ratio = [](bool below_one) {
    return [=](std::string_view text) {
      const double value = parse_rate(text);
      if (value != 0 && (below_one ? value >= 1 : value <= 1)) {
        throw usage_error(fmt::format("{} is out of range", text),
                          fmt::format("use a ratio {} 1, or 0 for no such test", below_one ? "below" : "above"));
      }
      return value;
    };
  };
  const auto time = [](std::string_view text) { return parse_time_within(text, 0, kHour); };
  plan.retests = arguments.get("--retests", count_within(1, kMostRetests)).value_or(plan.retests);
  plan.bandwidth_ratio = arguments.get("--bandwidth-ratio", ratio(true));
  plan.bandwidth_floor = arguments.get("--bandwidth-floor", parse_bandwidth);
  plan.latency_ratio = arguments.get("--latency-ratio", ratio(false));
  plan.latency_floor = arguments.get("--latency-floor", time);
  plan.tail_ratio = arguments.get("--tail-ratio", ratio(false));
  plan.tail_floor = arguments.get("--tail-floor", time);
}

// A limit on the bandwidth says what is expected in place of the ports' rates, and checking data is slow.
std::optional<mesh::LoadShape> load_shape_of(const MeshPlan& plan) {
  const Workload& workload = plan.load.workload;
  const auto limits_bandwidth = [](const Requirement& limit) {
    return limit.quantity() == Requirement::Quantity::kBandwidth || limit.quantity() == Requirement::Quantity::kRate;
  };
  if (std::ranges::any_of(plan.load.requirements, limits_bandwidth) || workload.verify) return std::nullopt;
  return mesh::LoadShape{workload.threads, workload.depth, plan.rails.adapters, plan.probe == Probe::kBefore};
}

void read_rails(const Arguments& arguments, MeshPlan& plan) {
  const Transport& transport = *plan.load.workload.transport;
  if (plan.load.workload.completion_source() == CompletionSource::kNowhere)
    throw usage_error(fmt::format("--transport {} has no other end", transport.name), "use tcp, verbs or urma");
  plan.rails.adapters = transport.capabilities.devices == DeviceKind::kAdapter;
  plan.rails.control_device = arguments.text("--control-device").value_or("");
  if (arguments.has("--control-device") && !plan.rails.adapters)
    throw usage_error("--control-device is for verbs and urma", "for tcp, --device chooses the interfaces");
  const std::optional<std::string> list = arguments.text("--device");
  if (!list) return;
  if (transport.capabilities.devices == DeviceKind::kNone)
    throw usage_error(fmt::format("--transport {} has no devices", transport.name), "leave out --device");
  for (const std::string_view name : split(*list, ',')) {
    if (name.empty() || std::ranges::count(plan.rails.devices, name) > 0)
      throw usage_error(fmt::format("--device: '{}' is not a list of devices", *list),
                        "name each once, like eth2,eth3");
    plan.rails.devices.emplace_back(name);
  }
}

}  // namespace

std::vector<OptionGroup> mesh_plan_options() {
  std::vector<OptionGroup> groups = {
      {"Pattern",
       {{"--pattern", "NAME", list_names(mesh::kPatterns) + " (pairs)"},
        {"--rounds", "K|all", "On each rail (all up to 16 ranks, else 8; many-to-one: 1)"},
        {"--parallel", "N", "Pairs at a time (all, but ranks on one host take turns)"},
        {"--target", "RANK", "Of many-to-one's first round (0)"},
        {"--senders", "N", "To the target at a time (all, up to 128)"},
        {"--probe", "NAME",
         "Latency from 64 B echoes 'before' or 'beside' the load, or 'none' for the load's own (before, if it floods)"},
        {"--control-device", "NAME", "For verbs and urma, the interface on which pairs meet (the first in common)"},
        {"--startup-timeout", "TIME", "For MPI to start all ranks (60s)"}}},
      {"Outliers (off by both ratio and floor; second defaults are for ranks that share a host)",
       {{"--bandwidth-ratio", "X", "Of the fleet's bandwidth (0.8; 0.4)"},
        {"--bandwidth-floor", "BANDWIDTH", "(10KiB/s)"},
        {"--latency-ratio", "X", "Of the fleet's p50 (2; 4)"},
        {"--latency-floor", "TIME", "(3us; 250us)"},
        {"--tail-ratio", "X", "Of the fleet's p99 (10)"},
        {"--tail-floor", "TIME", "(1ms; 25ms)"},
        {"--retests", "N", "Of each node or link that falls short (3)"}}}};
  std::ranges::move(for_mesh(plan_options()), std::back_inserter(groups));
  return groups;
}

MeshPlan mesh_plan_from(const Arguments& arguments, const Topology& topology) {
  const Arguments load = load_arguments(arguments);
  MeshPlan plan{.load = plan_from(load, topology), .wait_is_given = arguments.has("--wait")};
  plan.command = arguments.all(kTyped, std::identity());
  read_rails(arguments, plan);
  read_schedule(arguments, plan);
  read_probe(arguments, plan);
  read_tolerance(arguments, plan.survey);
  plan.survey.load = load_shape_of(plan);
  plan.echoes = probe_plan(load, plan, topology);
  plan.survey.steps =
      plan.load.sizes.size() *
      (plan.load.procedure == Procedure::kAutoSweep ? kMaxAutoSweepSteps : std::max<size_t>(plan.load.rates.size(), 1));
  plan.startup_timeout =
      arguments
          .get("--startup-timeout",
               [](std::string_view text) { return parse_time_within(text, limits::kMinTimeout, limits::kMaxTimeout); })
          .value_or(plan.startup_timeout);
  return plan;
}

}  // namespace rackgauge::cli
