#include "bench/run.h"

namespace rackgauge {

PlanRecord record_plan(const Plan& plan) {
  const Workload& workload = plan.workload;
  const bool single = plan.procedure == Procedure::kSingle;
  PlanRecord record{.transport = std::string(workload.transport->name),
                    .device = plan.device,
                    .op = std::string(name_of(kOps, workload.op)),
                    .direct_access = workload.completion_source() == CompletionSource::kDirectAccess,
                    .sizes_bytes = plan.sizes,
                    .threads = workload.threads,
                    .mode = std::string(name_of(kModes, plan.mode.value_or(Mode::kSequential))),
                    .depth = workload.depth,
                    .arrival = plan.arrival,
                    .seed = plan.seed,
                    .slo = plan.slo,
                    .require = plan.requirements,
                    .warmup = plan.warmup,
                    .iters = plan.iters,
                    .repeat = plan.repeat,
                    .explain = plan.explains,
                    .bw_only = !plan.timed,
                    .bidirectional = workload.bidirectional,
                    .peer = std::string(name_of(kPeerKinds, plan.peer.kind)),
                    .tuning = {workload.tuning.values().begin(), workload.tuning.values().end()},
                    .verify = workload.verify,
                    .wait = std::string(name_of(kWaitModes, workload.wait)),
                    .timeout = workload.timeout};
  if (single && !plan.rates.empty()) record.ops_per_s_per_thread = plan.rates.front();
  if (plan.procedure == Procedure::kSweep) record.sweep = plan.rates;
  if (plan.procedure == Procedure::kAutoSweep) record.sweep = "auto";
  if ((single && !plan.iters) || plan.slo) record.duration = plan.duration;
  if (!single) record.sweep_duration = plan.sweep_duration;
  for (const std::string_view metric : split(workload.metrics, ',')) {
    if (!metric.empty()) record.metrics.emplace_back(metric);
  }
  return record;
}

}  // namespace rackgauge
