#include "bench/run.h"

#include <fmt/core.h>

#include "bench/client.h"
#include "bench/search/curve.h"
#include "bench/search/overfill.h"
#include "bench/verdict/verdict.h"

namespace rackgauge {
namespace {

const StepResult& take_step(Client& client, RunResult& run, const StepRequest& request, RunObserver& observer) {
  ConcludedStep step =
      client.run_step(request, [&](std::optional<double> done) { observer.progressed(run, request, done); });
  if (request.role == StepRole::kRepeat) run.steps.pop_back();
  if (run.plan.procedure != Procedure::kSingle) mark_if_overfilled(step.result, run.steps);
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
    for (const uint64_t size : plan.sizes) {
      run.curves.push_back(measure_curve(run, size, [&](StepRole role, std::optional<double> rate) {
        return take_step(client, run, {.role = role, .size = size, .rate = rate}, observer);
      }));
    }
    repeat_steps(client, run, observer);
  } catch (const std::exception& exception) {
    error = as_error(exception);
    run.peer = client.peer();
    if (const std::optional<ConcludedStep>& cut_short = client.unfinished_step()) {
      run.unfinished_step = cut_short->result;
      observer.step_cut_short(run, cut_short->intervals);
    }
    run.failure =
        describe_failure(*error, plan, client, connected ? std::optional(run.steps.size() + 1) : std::nullopt);
  }
  if (error) {
    client.abandon(*error);
  } else {
    client.finish(run.steps.back());
  }
  run.verdict = judge_run(run);
  return run;
}

}  // namespace rackgauge
