#include "mesh/job/step_figures.h"

#include "result/bench/knee.h"
#include "sources/scan.h"

namespace rackgauge::mesh {
namespace {

float sum_of(const CounterTotals& counters, std::initializer_list<std::string_view> names) {
  std::optional<double> sum;
  for (const std::string_view name : names) {
    if (const std::optional<double> total = counters.count(name)) sum = sum.value_or(0) + *total;
  }
  return sum ? static_cast<float>(*sum) : kUnmeasured;
}

EndpointCounters endpoint_counters(const CounterTotals& counters, const StepResult& step, bool rdma) {
  return {sum_of(counters, {"run_queue_wait_ns", "steal_ns"}) / static_cast<float>(step.window * step.threads),
          sum_of(counters, {rdma ? "rdma_retransmits" : "tcp_retransmits"}),
          sum_of(counters, {rdma ? "rdma_drops" : "network_drops"}),
          sum_of(counters, {"rdma_cnp_sent", "rdma_cnp_handled", "rdma_ecn_marked"})};
}

float percentile_of(const StepResult& step, double percent) {
  const Distribution& response = step.latencies().response;
  if (response.empty()) return kUnmeasured;
  const auto time = static_cast<double>(response.percentile(percent));
  return step.ranks_as_lost(time) ? kLostTime : static_cast<float>(time);
}

}  // namespace

PathResult to_path_result(const StepResult& load, const StepResult* probe, bool rdma, uint64_t payload) {
  PathResult result{.size = static_cast<uint32_t>(load.request.size),
                    .target_ops_per_s = static_cast<float>(load.target_ops_per_s.value_or(kUnmeasured)),
                    .bytes_per_s = static_cast<float>(load.bytes_per_s)};
  if (load.counters) {
    result.sender = endpoint_counters(load.counters->client, load, rdma);
    result.receiver = endpoint_counters(load.counters->server, load, rdma);
  }
  const StepResult& timed = probe != nullptr ? *probe : load;
  result.p50 = percentile_of(timed, 50);
  result.p99 = percentile_of(timed, 99);
  for (const Flag flag : load.flags) result.flags |= 1U << static_cast<unsigned>(flag);
  for (size_t cause = 0; load.tail && cause < kCauses.size(); ++cause)
    result.tail_percent[cause] = static_cast<uint8_t>(std::lround(100 * load.tail->shares[kCauses[cause].value]));

  if (const std::optional<PacketLoss> loss = load.loss) {
    result.resent = static_cast<float>(loss->share);
    result.resent_many = loss->lost >= kFewestEvents;
    return result;
  }
  if (!rdma) return result;
  // Some adapters count what they resend, but not what they send.
  const float resent = result.sender.retransmits + result.receiver.retransmits;
  const uint64_t packets = load.ops * ((load.request.size + payload - 1) / payload);
  result.resent = resent / static_cast<float>(std::max<uint64_t>(packets, 1));
  result.resent_many = resent >= kFewestEvents;
  return result;
}

std::vector<LimitCheck> check_limits(std::span<const Requirement> limits, const PathSteps& steps,
                                     bool is_automatic_sweep) {
  std::vector<LimitCheck> checks(steps.loads.size());
  for (const Requirement& limit : limits) {
    const size_t first = is_automatic_sweep ? answer_of_sweep(steps.loads, limit.quantity()).step : 0;
    const size_t end = is_automatic_sweep ? first + 1 : checks.size();
    for (size_t index = first; index < end; ++index) {
      const std::optional<StepResult>& probe = steps.probes[index];
      const StepResult& step = limit.needs_latency() && probe ? *probe : steps.loads[index];
      if (limit.met_by(step)) continue;
      // The limit is neither met nor missed. A stalled warm-up counts against the path, and a retest settles it. Too
      // few packets, or doubtful retries, do not.
      if (!limit.missed_by(step) && step.stall_times().in_warmup == 0) {
        checks[index].loss_is_unproven = true;
      } else if (checks[index].missed.empty()) {
        checks[index].missed = "misses " + limit.text();
      }
    }
  }
  return checks;
}

void OutageWatch::end_phase(Nanos planned, Nanos stall) {
  // Linux's retransmission timer starts at 200 ms and then doubles, so two timeouts in a row take 600 ms.
  constexpr Nanos kShortestOutage = 500 * kMillisecond;
  const Nanos now = monotonic_ns();
  const std::optional<double> timeouts = read_timeouts();
  const bool timed_out_twice = timeouts && timeouts_ && *timeouts - *timeouts_ >= 2;
  saw_outage_ |= timed_out_twice && std::max(now - phase_start_ - planned, stall) >= kShortestOutage;
  phase_start_ = now;
  timeouts_ = timeouts;
}

std::optional<double> OutageWatch::read_timeouts() const {
  const std::string text = files_.read_proc("net/netstat");
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view names = sources::take_line(rest);
    std::string_view numbers = sources::take_line(rest);
    for (std::string_view name; !(name = sources::take_word(names)).empty();) {
      const std::optional<double> number = sources::take_number(numbers);
      if (name == "TCPTimeouts") return number;
    }
  }
  return std::nullopt;
}

}  // namespace rackgauge::mesh
