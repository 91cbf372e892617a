#include "bench/complete_plan.h"

#include "bench/auto_sweep.h"
#include "bench/limits.h"
#include "bench/load_syntax.h"
#include "bench/plan_options.h"
#include "bench/remote/remote.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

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
  // With one operation in flight, the round trip and not the link would cap a total rate, or set the peak.
  const bool loads_the_link = plan.searches() || plan.rate_unit != RateUnit::kOpsPerThread;
  if (!plan.mode) plan.mode = workload.depth > 0 || loads_the_link ? Mode::kPipeline : Mode::kSequential;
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
  refuse_if(!peer.cpus.empty() && !peer.host.empty() && !peer.uses_ssh(), "--peer-cpus cannot be combined with HOST",
            "give --cpus to 'rackgauge serve' on that host, or add --ssh");
  if (!peer.cpus.empty() && peer.host.empty()) naming("--peer-cpus", [&] { check_cpus_are_ours(peer.cpus); });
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
  refuse_if(peer.uses_ssh(), "--peer cannot be combined with --ssh", "--ssh starts rackgauge's own server; choose one");
  refuse_if(!peer.token.empty(), "--peer cannot be combined with --token-file", "perftest has no tokens");
  const std::string obstacle = beyond_perftest(workload);
  refuse_if(
      !obstacle.empty(), fmt::format("--peer {} cannot take part in {}", name_of(kPeerKinds, peer.kind), obstacle),
      "use --transport verbs with --op write, read, cas or faa; for other tests, run 'rackgauge serve' on that host");
}

std::string_view rate_option(const Plan& plan) {
  if (plan.procedure != Procedure::kSingle) return "--sweep";
  return plan.rate_unit == RateUnit::kOpsPerThread ? "--qps" : "--rate";
}

void check_rates(const Plan& plan) {
  naming(rate_option(plan), [&] {
    for (const double rate : plan.rates) check_rate(rate, plan.rate_unit);
    if (plan.rates_follow_peak()) return;
    for (const uint64_t size : {std::ranges::min(plan.sizes), plan.workload.max_size}) {
      for (const double rate : plan.rates_per_thread(size)) {
        if (rate >= limits::kMinRate && rate <= limits::kMaxRate) continue;
        throw usage_error(fmt::format("the rate comes to {:.3g} ops/s for each thread at {}, which is out of range",
                                      rate, format_size(size)),
                          "change the rate, the size or the threads, so that each thread gets 0.000001 to 10G ops/s");
      }
    }
  });
}

void check_load(const Plan& plan) {
  refuse_if(
      plan.mode == Mode::kSequential && plan.workload.depth > 1,
      fmt::format("--mode sequential has one operation in flight, which contradicts --depth {}", plan.workload.depth),
      "leave out one of them");
  const size_t steps = plan.procedure == Procedure::kAutoSweep ? kMaxAutoSweepSteps : plan.steps_per_size();
  if (plan.sizes.size() * steps * plan.repeat > limits::kMaxSteps)
    throw too_many_steps(spell_flags("--size, --sweep and --repeat make"));
  if (!plan.rates.empty() && !plan.rates_follow_peak())
    check_slowest_rate(plan, std::ranges::min(plan.rates_per_thread(plan.workload.max_size)));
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

void complete(Plan& plan) {
  choose_defaults(plan);
  check_option_ranges(plan);
  check_workload(plan);
  check_link(plan);
  check_rates(plan);
  check_load(plan);
  check_measurements(plan);
}

void complete_workload(Plan& plan) {
  choose_defaults(plan);
  check_workload(plan);
}

void check_slowest_rate(const Plan& plan, double slowest) {
  const Nanos window = plan.procedure == Procedure::kSingle ? plan.duration : plan.sweep_duration;
  refuse_if(static_cast<double>(plan.iters.value_or(0)) / slowest > to_seconds(limits::kMaxDuration),
            fmt::format("--iters at this {} would take more than 90 days", rate_option(plan)),
            fmt::format("lower --iters or raise {}", rate_option(plan)));
  refuse_if(
      plan.arrival.burst > 1 && !plan.iters && static_cast<double>(plan.arrival.burst) > slowest * to_seconds(window),
      fmt::format("--arrival {} is more than {} ops/s offer in {}", plan.arrival.to_string(), format_rate(slowest),
                  format_time(window)),
      "use a smaller burst, a higher rate or a longer run");
}

void check_cpus_are_ours(const CpuList& cpus) {
  const CpuList permitted = Topology().permitted();
  for (const unsigned cpu : cpus) {
    if (std::ranges::count(permitted, cpu) > 0) continue;
    throw usage_error(fmt::format("CPU {} is not available here", cpu), "choose from " + format_cpu_list(permitted));
  }
}

}  // namespace rackgauge
