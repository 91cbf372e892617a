#include "check/node/job.h"
#include "check/node/schedulers/headline.h"
#include "check/node/schedulers/slurm.h"
#include "cli/commands.h"
#include "runner/runner.h"
#include "view/html/report.h"
#include "view/text/node.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kNodeCheckExamples = R"(Examples:
  sudo rackgauge check
      Check this node. The check changes nothing on the node.
  sudo rackgauge check --json good.json
  sudo rackgauge check --baseline good.json --waive port-down:mlx5_3
      Also compare with a saved result of a good node, or of this node earlier, and accept a port that has no cable.
  rackgauge check --slurm
      As Slurm's HealthCheckProgram: drain the node if it fails, and resume it once it passes.

Exits with status 3 if the check finds a fault, and with status 4 if the check is inconclusive.)";

// Slurm expects a prolog to end within its MessageTimeout of 10 s, and node-problem-detector kills a plug-in after 5 s.
constexpr Nanos kPrologTimeout = 8 * kSecond;
constexpr Nanos kNpdTimeout = 4 * kSecond;
// node-problem-detector cuts a plug-in's output here, even within a character.
constexpr size_t kNpdLineBytes = 80;

enum NpdStatus : int { kNpdOk = 0, kNpdProblem = 1, kNpdUnknown = 2 };

struct CheckCommandPlan : node::CheckPlan {
  bool slurm = false;
  bool prolog = false;
  bool npd = false;
};

void declare_check(Options& options, CheckCommandPlan& plan) {
  node::add_check_options(options, plan);
  options.group("Under a scheduler");
  options.add_switch("--slurm", plan.slurm,
                     "Drain this node if it fails; resume it if it passes and rackgauge drained it");
  options.add_switch("--prolog", plan.prolog,
                     "For Slurm's Prolog or Epilog: exit with 0 unless the node fails (--timeout 8s)");
  options.add_switch(
      "--npd", plan.npd,
      "For node-problem-detector: print one line, and exit with 0 ok, 1 problem or 2 unknown (--timeout 4s)");
  add_system_file_options(options, plan.files);
}

void complete_check(CheckCommandPlan& plan, Options& options, Files& files) {
  for (const auto& [one, other] : {std::pair("--slurm", "--prolog"), {"--slurm", "--npd"}, {"--prolog", "--npd"}})
    options.refuse_together(one, other, "choose one");
  if (!options.given("--timeout") && (plan.prolog || plan.npd)) plan.timeout = plan.npd ? kNpdTimeout : kPrologTimeout;
  // The line takes standard output, so the text goes to standard error, which node-problem-detector logs.
  if (plan.npd) files.writes("--npd", "-", std::nullopt);
}

void run_node_check(const CheckCommandPlan& plan, NodeResult& result, Runner& /*runner*/) {
  node::check_node(plan, result);
  if (plan.slurm) node::tell_slurm(result, plan.timeout);
}

int answer_npd(const NodeResult& result, ExitStatus status) {
  const bool is_problem = result.outcome == Outcome::kFail;
  const bool is_judged = is_problem || status == kExitDone || status == kExitInconclusive;
  const std::string cause = result.error ? result.error->message : "an output could not be written";
  // With its newline the line still fits.
  Console(STDOUT_FILENO)
      .print((is_judged ? node::headline(result, kNpdLineBytes - 1)
                        : node::fitted_line("not checked: " + cause, kNpdLineBytes - 1)) +
             '\n');
  if (is_problem) return kNpdProblem;
  return status == kExitDone ? kNpdOk : kNpdUnknown;
}

int answer_scheduler(const CheckCommandPlan& plan, const NodeResult& result, ExitStatus status) {
  if (plan.slurm || plan.prolog == plan.npd) return status;
  if (plan.npd) return answer_npd(result, status);
  // Any other status drains the node and holds the job, and only a fault is evidence for that.
  return result.outcome == Outcome::kFail ? kExitLimitMissed : kExitDone;
}

}  // namespace

Command check_command() {
  return make_command<CheckCommandPlan, NodeResult>(
      {.info = {"check", "Check this node's GPUs, adapters, PCIe links, kernel log and settings", kNodeCheckExamples},
       .declare = declare_check,
       .complete = complete_check,
       .run = run_node_check,
       .print = print,
       .outputs = {{"--html", "One page with the verdict and the node, as 'report' writes it", FileKind::html(),
                    [](const NodeResult& result, const Sink& sink) { sink(html::report_of_node(result)); }}},
       .answer_caller = answer_scheduler});
}

}  // namespace rackgauge::cli
