#include "bench/step_workers.h"

#include <set>

namespace rackgauge {
namespace {

// Of one direction, and of each of its workers.
constexpr uint32_t kMostStampedOps = 4096;
constexpr uint32_t kFewestStampedOps = 64;

CountedEnd counted_end(const Machine& machine, const Workload& workload, const Flow& inbound, const Flow& outbound) {
  CountedEnd end{machine.files, outbound.cpus, workload.transport, {}, workload.metrics};
  end.cpus.insert(end.cpus.end(), inbound.cpus.begin(), inbound.cpus.end());
  const Flow& flow = outbound.connections.empty() ? inbound : outbound;
  for (const auto& [name, value] : flow.connections.front()->facts().entries) {
    if (name == "device") end.device = std::get<std::string>(value);
  }
  for (const Flow* each : {&outbound, &inbound}) {
    for (const auto& connection : each->connections) {
      if (const std::optional<int> socket = connection->tcp_socket()) end.tcp_sockets.push_back(*socket);
    }
  }
  return end;
}

// The last of the CPUs, which is the worst for a worker, among those that have none. One on a free core comes first.
std::optional<unsigned> spare_cpu(const Topology& topology, CpuList taken, const CpuList& also_taken) {
  taken.insert(taken.end(), also_taken.begin(), also_taken.end());
  std::set<unsigned> busy_cores;
  for (const unsigned cpu : taken) busy_cores.insert(topology.core_of(cpu));
  std::optional<unsigned> spare;
  bool is_on_free_core = false;
  for (const unsigned cpu : topology.available()) {
    const bool core_is_free = !busy_cores.contains(topology.core_of(cpu));
    if (std::ranges::count(taken, cpu) > 0 || (is_on_free_core && !core_is_free)) continue;
    spare = cpu;
    is_on_free_core = core_is_free;
  }
  return spare;
}

}  // namespace

StepWorkers::StepWorkers(const Machine& machine, const Workload& workload, const Flow& inbound, const Flow& outbound,
                         const StepParams& params, bool oversubscribed, const std::optional<Observing>& observing)
    : machine_(machine),
      oversubscribed_(oversubscribed),
      params_(params),
      to_monotonic_{ClockPair::of(machine.clock)},
      answering_cpus_(inbound.cpus),
      offering_cpus_(outbound.cpus) {
  params_.most_stamped = std::max(kMostStampedOps / workload.threads, kFewestStampedOps);
  if (observing) {
    const CountedEnd end = counted_end(machine, workload, inbound, outbound);
    const std::optional<unsigned> spare = spare_cpu(machine.topology, end.cpus, observing->peers_cpus);
    // The recorder's thread starts first, or it would inherit the workers' hardware counters.
    culprits_.emplace(machine, end.cpus, observing->peers_cpus, workload.wait == WaitMode::kSleep || oversubscribed,
                      spare);
    counters_.emplace(end, observing->warmup, machine.topology, spare);
    culprits_->follow_workers(counters_->registry());
  }
  std::vector<std::unique_ptr<Responder>> links;
  for (const auto& connection : inbound.connections) {
    if (auto link = connection->respond(params_)) links.push_back(std::move(link));
  }
  if (!links.empty())
    responders_.emplace(machine, std::move(links), inbound.cpus, workload.wait, workload.timeout, oversubscribed,
                        registry());
}

void StepWorkers::generate(const Flow& outbound, const StepSchedule& schedule) {
  std::vector<std::unique_ptr<Initiator>> links(outbound.connections.size());
  for (size_t index = 0; index < links.size(); ++index) links[index] = outbound.connections[index]->initiate(params_);
  offered_ = schedule.load;
  generators_.emplace(machine_, std::move(links), outbound.cpus, schedule, oversubscribed_, registry());
}

bool StepWorkers::is_generating() {
  return generators_ && !wait_readable(generators_->pool().ended_fd(), Deadline::after(0));
}

int StepWorkers::wake_fd() {
  if (is_generating()) return generators_->pool().ended_fd();
  return responders_ ? responders_->pool().ended_fd() : -1;
}

std::optional<Error> StepWorkers::first_fault() {
  std::optional<Error> fault = responders_ ? responders_->pool().first_fault() : std::nullopt;
  return fault || !generators_ ? fault : generators_->pool().first_fault();
}

void StepWorkers::set_oversubscribed(bool oversubscribed) {
  oversubscribed_ = oversubscribed;
  if (responders_) responders_->pool().set_oversubscribed(oversubscribed);
  if (generators_) generators_->pool().set_oversubscribed(oversubscribed);
}

void StepWorkers::stop_observing() {
  if (counters_) counters_->stop();
  if (culprits_) culprits_->stop();
  to_monotonic_.last = ClockPair::of(machine_.clock);
}

control::EndStats StepWorkers::stats(const Window& window) {
  if (!counters_) throw Error("the step was not observed");
  control::EndStats stats{counters_->figures(window), responders_ ? responders_->take_gaps() : std::vector<Gaps>()};
  const auto in_window = [&](Nanos time) { return time - window.start; };
  EndCulprits& culprits = stats.culprits.emplace(culprits_.value().summary());
  culprits.offering = std::move(offering_culprits_);
  for (size_t index = 0; Gaps & gaps : stats.gaps) {
    move_times(gaps.spans, to_monotonic_);
    culprits.answering.push_back(
        find_culprits(gaps, culprits_.value().evidence_for(answering_cpus_.at(index++),
                                                           {window.start, window.start + window.length}, false)));
    move_times(gaps.spans, in_window);
  }
  culprits.move_times(in_window);
  if (!responders_) return stats;
  for (const std::vector<OpStamps>& stamps : responders_->take_stamps())
    stats.stamps.push_back(control::WireStamps::of(stamps));
  return stats;
}

std::optional<Measurement> StepWorkers::finish_load() {
  std::optional<Measurement> measurement = generators_ ? generators_->finish() : std::nullopt;
  if (!measurement) return std::nullopt;
  const Nanos start = measurement->start_monotonic;
  for (size_t index = 0; WorkerMeasurement & worker : measurement->workers) {
    move_times(worker, to_monotonic_);
    if (culprits_) {
      const CpuEvidence evidence =
          culprits_->evidence_for(offering_cpus_.at(index), {start, kNever}, offered_.pacing.has_value());
      offering_culprits_.push_back(offered_.timed ? find_culprits(worker.gaps, evidence) : list_cpu_users(evidence));
    }
    move_times(worker, [&](Nanos time) { return time - start; });
    for (OpStamps stamps : generators_->take_stamps(index++)) {
      stamps.start -= start;
      if (stamps.start >= 0 && stamps.start <= worker.outcome.last_completion) worker.stamps.push_back(stamps);
    }
  }
  return measurement;
}

std::optional<uint64_t> StepWorkers::stop_answering() {
  return responders_ ? std::optional(responders_->finish()) : std::nullopt;
}

}  // namespace rackgauge
