#include "check/node/job.h"
#include "cli/commands.h"
#include "runner/runner.h"
#include "view/html/report.h"
#include "view/text/node.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kNodeCheckExamples = R"(Examples:
  sudo rackgauge check
      Is this node right? Its GPUs, adapters, PCIe links, kernel log and settings. It changes nothing.
  sudo rackgauge check --json good.json
  sudo rackgauge check --baseline good.json --waive port-down:mlx5_3
      Also against a good node, or this one last week, accepting a port that has no cable.

Exits with 3 if it finds a fault, and with 4 if something that should be checked could not be.)";

void declare_check(Options& options, node::CheckPlan& plan) {
  node::add_check_options(options, plan);
  add_system_file_options(options, plan.files);
}

}  // namespace

Command check_command() {
  return make_command<node::CheckPlan, NodeResult>(
      {.info = {"check", "Say whether this node is right", kNodeCheckExamples},
       .declare = declare_check,
       .run = [](const node::CheckPlan& plan, NodeResult& result, Runner&) { node::check_node(plan, result); },
       .print = print,
       .outputs = {{"--html", "One page with the verdict and the node, as 'report' writes it", FileKind::html(),
                    [](const NodeResult& result, const Sink& sink) { sink(html::report_of_node(result)); }}}});
}

}  // namespace rackgauge::cli
