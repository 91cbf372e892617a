// The commands trace pytorch and trace list.
#include "agent/traces/pytorch.h"
#include "cli/commands.h"
#include "runner/runner.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kTracePytorchExamples = R"(Examples:
  KINETO_USE_DAEMON=1 python train.py &
  rackgauge trace pytorch --pid $! --duration 2s
  rackgauge trace pytorch --job 4711 --iterations 3 --processes 1 -o /tmp/steps.json

It waits for the files, and exits with 1 unless every process that was asked wrote one. Only root can trace
another user's processes.)";

void declare_selection(Options& options, agent::PytorchPlan& plan) {
  options.group("Processes");
  options
      .add_lists("--pid", plan.selection.pids, {"", parsers::count(1, INT32_MAX).parse},
                 "These, and those that they started (all of yours)")
      .with_letter('p');
  options.add("--job", plan.selection.job, parsers::count(0, INT64_MAX), "Those of this Slurm job").placeholder = "ID";
  options.add("--socket", plan.socket, parsers::text("PATH"), "The agent's control socket");
}

void declare_pytorch_trace(Options& options, agent::PytorchPlan& plan) {
  declare_selection(options, plan);
  options.group("Trace");
  options.add("--duration", plan.duration, parsers::time(kMillisecond, kDay), "Trace for this long");
  options.add("--iterations", plan.iterations, parsers::count(1, INT32_MAX), "Or for this many optimizer steps");
  options.add("--warmup", plan.warmup, parsers::time(0, kDay), "Whole seconds that the profiler runs first")
      .with_default("Kineto's 5s");
  options.add("--processes", plan.selection.limit, parsers::count(1, INT32_MAX), "Ask at most this many")
      .with_default("");
  options
      .add("--output", plan.output, Parser<std::string>{"FILE", agent::kineto_output_path},
           "A name ending in .json, to which each adds its pid, or a folder; below /tmp or the job's "
           "KINETO_ONDEMAND_TRACE_DIR (/tmp)")
      .with_letter('o');
  options.add("--timeout", plan.timeout, parsers::time(kMillisecond, kDay), "Give up after this long")
      .with_default("two minutes more than the trace");
  options.add_switch("--record-shapes", plan.record_shapes, "With the shapes of inputs");
  options.add_switch("--profile-memory", plan.profile_memory, "With allocations");
  options.add_switch("--with-stacks", plan.with_stacks, "With Python's stacks");
  options.add_switch("--with-flops", plan.with_flops, "With estimates of FLOPs");
  options.add_switch("--with-modules", plan.with_modules, "With the module hierarchy");
}

}  // namespace

Command trace_pytorch_command() {
  return make_command<agent::PytorchPlan, TracePytorchResult>(
      {.info = {"trace pytorch", "Profile a running PyTorch job, through the agent", kTracePytorchExamples},
       .declare = declare_pytorch_trace,
       .complete =
           [](agent::PytorchPlan& plan, Options& options, Files&) {
             options.refuse_together("--duration", "--iterations", "choose one");
             if (plan.output.empty()) plan.output = agent::kineto_output_path("/tmp");
           },
       .run = [](const auto& plan, auto& result, Runner& runner) { agent::trace_pytorch(plan, result, runner); },
       .print = print});
}

Command trace_list_command() {
  return make_command<agent::PytorchPlan, TraceListResult>(
      {.info = {"trace list", "List the PyTorch processes that you can trace"},
       .declare = declare_selection,
       .run =
           [](const agent::PytorchPlan& plan, TraceListResult& result, Runner&) {
             const std::vector<agent::Process> processes = agent::Client(plan.socket).processes(plan.selection);
             result.processes.assign(processes.begin(), processes.end());
           },
       .print = print});
}

}  // namespace rackgauge::cli
