#include "bench/run.h"

#include <fmt/core.h>

#include "bench/client.h"
#include "bench/search/auto_sweep.h"
#include "bench/search/slo_search.h"

namespace rackgauge {
namespace {

void find_knee(const RunResult& run, Curve& curve) {
  const Bend bend = find_bend(run.steps_of(curve));
  if (run.plan.procedure == Procedure::kSingle || run.plan.procedure == Procedure::kSloSearch) {
    curve.no_knee_reason = "only a sweep looks for one";
  } else if (bend.knee()) {
    curve.knee = curve.first_step + *bend.knee();
  } else if (bend.first_bent) {
    curve.no_knee_reason = "no rate was kept up, so sweep lower rates";
  } else {
    curve.no_knee_reason = "the response time had not turned up by the highest rate, so sweep higher rates";
  }
}

const StepResult& take_step(Client& client, RunResult& run, const StepRequest& request, RunObserver& observer) {
  ConcludedStep step =
      client.run_step(request, [&](std::optional<double> done) { observer.progressed(run, request, done); });
  if (request.role == StepRole::kRepeat) run.steps.pop_back();
  run.steps.push_back(std::move(step.result));
  observer.step_finished(run, step.intervals);
  if (const std::string note = observer.note_for_peer(run); !note.empty()) client.show_to_peers(note);
  return run.steps.back();
}

// Whole passes, so that a busy minute does not spoil all the repeats of one step.
void repeat_steps(Client& client, RunResult& run, RunObserver& observer) {
  const size_t count = run.steps.size();
  for (uint64_t pass = 1; pass < run.plan.passes; ++pass) {
    for (size_t index = 0; index < count; ++index) {
      StepRequest request = run.steps[index].request;
      request.pass = pass;
      take_step(client, run, request, observer);
    }
  }
}

Curve measure_curve(Client& client, RunResult& run, uint64_t size, RunObserver& observer) {
  const StepRunner run_step = [&](StepRole role, std::optional<double> rate) {
    return take_step(client, run, {.role = role, .size = size, .rate = rate}, observer);
  };

  const Plan& plan = run.plan;
  Curve curve{.size = size, .first_step = run.steps.size()};
  switch (plan.procedure) {
    case Procedure::kSingle:
      run_step(StepRole::kSingle, plan.single_rate(size));
      for (uint64_t done = 1; done < plan.repeats; ++done) run_step(StepRole::kRepeat, plan.single_rate(size));
      break;
    case Procedure::kSweep:
      for (const double rate : plan.rates) run_step(StepRole::kSweep, rate);
      break;
    case Procedure::kAutoSweep:
      sweep_automatically(run_step);
      break;
    case Procedure::kSloSearch:
      if (search_for_slo(*plan.slo, run_step)) curve.slo = run.steps.size() - 1;
      break;
  }
  curve.step_count = run.steps.size() - curve.first_step;
  find_knee(run, curve);
  return curve;
}

std::string how_to_start_a_server(const Plan& plan) {
  if (plan.peer.kind == PeerKind::kRackgauge && plan.test.empty()) {
    return "start 'rackgauge serve' there, with --listen if that is another host; check --port and firewalls";
  }
  return plan.workload.tuning.has("rdma-cm")
             ? "start rackgauge's server there first: perftest's own, with -R, does not listen on TCP"
             : "start the server there first; check the port and firewalls";
}

RunFailure describe_failure(const Error& error, const Plan& plan, const Client& client, std::optional<size_t> step) {
  const std::string when = step ? fmt::format("{} (step {})", client.phase(), *step) : client.phase();
  if (error.kind() == ErrorKind::kInterrupted) {
    return {Error("interrupted during " + when, {}, error.kind()), client.phase()};
  }
  const std::string with_whom = client.peer() ? " with peer " + client.peer()->address : "";
  const bool nobody_there = client.phase() == "connect" && error.hint().empty();
  return {Error(fmt::format("the run{} failed during {}: {}", with_whom, when, error.what()),
                nobody_there ? how_to_start_a_server(plan) : error.hint()),
          client.phase()};
}

}  // namespace

RunResult run_bench(const Machine& machine, const Plan& plan, RunObserver& observer) {
  RunResult run{.plan = plan, .host = machine.host, .clock_source = std::string(machine.clock.source())};
  Client client(machine, plan);
  std::optional<Error> error;
  bool connected = false;
  try {
    client.connect();
    connected = true;
    run.peer = client.peer();
    run.placement = client.placement();
    run.link = client.link();
    observer.connected(run);
    for (const uint64_t size : plan.sizes) run.curves.push_back(measure_curve(client, run, size, observer));
    repeat_steps(client, run, observer);
  } catch (const std::exception& exception) {
    error = as_error(exception);
    run.peer = client.peer();
    run.unfinished_step = client.unfinished_step();
    run.failure =
        describe_failure(*error, plan, client, connected ? std::optional(run.steps.size() + 1) : std::nullopt);
  }
  if (error) {
    client.abandon(*error);
  } else {
    client.finish(run.steps.back());
  }
  return run;
}

}  // namespace rackgauge
