#include "result/link/bottleneck.h"

#include <set>

#include "result/link/evidence.h"

namespace rackgauge {
namespace {

// Ratios of two runs' rates. Above the first, the runs met the same limit. Above the second, they repeat each other.
constexpr double kSameLimit = 0.95;
constexpr double kRepeated = 0.98;

// A worker that waits for the link sleeps about once for each message. Over loopback TCP, the end that sets the pace
// sleeps once in 15 messages or less, on an idle host and on a busy one. CPU time alone cannot tell them apart: being
// woken for each packet of a slow link can take 80% of a virtual CPU.
constexpr double kFewestSleepsPerMessage = 0.15;
// Beside busy programs a slow link's messages are taken in batches too, but with next to no work.
constexpr double kLeastWork = 0.15;
// A sum of both ends' shares of the time. Below this sum, there was time in which neither end had anything to do.
constexpr double kFullyOccupied = 0.8;
constexpr double kNoticeableWait = 0.1;
// A queue that lasts this long keeps the link going through most of the waits for a CPU.
constexpr double kBridgingQueueNs = 5e6;
constexpr double kCostOfBridgedWaits = 0.5;

// Of one end's workers. All but the last are shares of the window.
struct CpuUse {
  double ran = 0;     // On each of their CPUs.
  double waited = 0;  // Each for its CPU, behind other programs or a hypervisor.
  double queued = 0;  // Like `waited`, but also behind rackgauge's own workers.
  double sleeps_per_message = HUGE_VAL;
};

BothEnds<CpuUse> cpu_use_in(const BenchResult& run) {
  const StepResult& step = run.steps.front();
  const auto of_end = [&](RunEnd end, const std::vector<unsigned>& cpus) -> CpuUse {
    if (!step.counters || cpus.empty()) return {};
    const auto total = [&](std::string_view name) { return (*step.counters)[end].count(name).value_or(0); };
    const auto window = static_cast<double>(step.window);
    const double cpu_time = window * static_cast<double>(std::set(cpus.begin(), cpus.end()).size());
    const double worker_time = window * static_cast<double>(cpus.size());
    return {.ran = total("cpu_ns") / cpu_time,
            .queued = total("run_queue_wait_ns") / worker_time + total("steal_ns") / cpu_time,
            .sleeps_per_message = (total("context_switches") - total("involuntary_context_switches")) /
                                  std::max(static_cast<double>(step.ops), 1.0)};
  };
  BothEnds<CpuUse> use{of_end(RunEnd::kClient, run.client_cpus), of_end(RunEnd::kServer, run.server_cpus)};
  const bool ends_share_cpus = run.peer && run.peer->host && run.host.shares_kernel_with(*run.peer->host) &&
                               std::ranges::find_first_of(run.client_cpus, run.server_cpus) != run.client_cpus.end();
  for (CpuUse* end : {&use.client, &use.server}) {
    const double waited = std::min(end->queued, 1 - (ends_share_cpus ? use.client.ran + use.server.ran : end->ran));
    end->waited = waited >= kNoticeableWait ? waited : 0;
  }
  return use;
}

HostLimit worse_end(Bottleneck cause, double at_client, double at_server) {
  return {cause, at_server > at_client ? RunEnd::kServer : RunEnd::kClient, std::max(at_client, at_server)};
}

// `is_repeated` says that another run carried as much.
HostLimit limit_of_run(const BenchResult& run, std::optional<double> needed_bytes_per_s, bool is_repeated) {
  const StepResult& step = run.steps.front();
  HostLimit throttled = worse_end(Bottleneck::kThrottled, step.health_at(RunEnd::kClient).throttled,
                                  step.health_at(RunEnd::kServer).throttled);
  throttled.culprit = step.health_at(throttled.end).throttled_by;
  if (throttled.share > 0) return throttled;

  const auto [client, server] = cpu_use_in(run);
  HostLimit busy = worse_end(Bottleneck::kBusyHost, client.waited, server.waited);
  busy.culprit = step.health_at(busy.end).starved_by;
  const auto sets_the_pace = [](const CpuUse& end) {
    return end.sleeps_per_message < kFewestSleepsPerMessage && end.ran >= kLeastWork;
  };
  const bool is_occupied = client.ran + client.queued + server.ran + server.queued >= kFullyOccupied;
  // Without a network, nothing but the CPUs moves the bytes.
  if (run.plan.crosses_network == false || (is_occupied && (sets_the_pace(client) || sets_the_pace(server))))
    return busy.share > 0 ? busy : worse_end(Bottleneck::kCpu, client.ran, server.ran);

  // Waits for a CPU lower a rate unevenly, so a rate that is steady and repeats is set by the link.
  const double carried = sustained_bytes_per_s(step);
  if (busy.share == 0 || needed_bytes_per_s <= carried || (is_repeated && is_steady(step))) return {};
  const double cost =
      step.response().p50 >= kBridgingQueueNs ? kCostOfBridgedWaits * busy.share : client.waited + server.waited;
  return carried >= (1 - cost) * *needed_bytes_per_s ? busy : HostLimit();
}

}  // namespace

HostLimit find_bottleneck(const LinkResult& result, RunEnd from, std::optional<double> needed_bytes_per_s) {
  std::vector<size_t> ranked = ranked_capacity_runs(result, from);
  const auto rate_of = [&](size_t index) { return sustained_bytes_per_s(*result.runs[index].step()); };
  const auto overfilled = [&](size_t index) { return was_crippled(*result.runs[index].step()); };
  const double best = rate_of(ranked.front());
  const bool is_repeated = ranked.size() > 1 && rate_of(ranked[1]) >= kRepeated * best;
  // A sender that overfills a shallow queue may fall far short of the link, so a run that fitted it says more.
  if (needed_bytes_per_s > best && !std::ranges::all_of(ranked, overfilled)) std::erase_if(ranked, overfilled);

  // One run that met the limit with CPU to spare shows that the limit is the link's.
  std::optional<HostLimit> first;
  for (const size_t index : ranked) {
    if (rate_of(index) < kSameLimit * rate_of(ranked.front())) break;
    HostLimit limit =
        limit_of_run(result.runs[index].result, needed_bytes_per_s, is_repeated && rate_of(index) >= kRepeated * best);
    if (limit.cause == Bottleneck::kLink) return limit;
    if (!first) first = limit;
  }
  return first.value_or(HostLimit());
}

}  // namespace rackgauge
