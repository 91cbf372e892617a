#include "check/node/job.h"

#include "check/node/isolation.h"
#include "check/node/judge.h"
#include "check/node/topology.h"
#include "inventory/sysfs.h"
#include "result/saved_file.h"

namespace rackgauge::node {
namespace {

// A server with 16 GPUs and as many adapters has about 150, counting the bridges above them.
constexpr size_t kMostBaselineDevices = 1024;

void run_stage(int stage, const CheckPlan& plan, Deadline deadline, NodeResult& result) {
  std::vector<const Probe*> probes;
  for (const Probe& probe : all_probes()) {
    if (probe.stage == stage) probes.push_back(&probe);
  }
  run_probes(probes, plan, deadline, result);
}

}  // namespace

NodeResult read_baseline(const std::string& path) {
  constexpr const char* kHint = "give a good node's result, or this node's, from 'rackgauge check --json FILE'";
  const SavedFile file(path);
  file.require({NodeResult::kName}, kHint);
  NodeResult baseline = file.read<NodeResult>();
  if (!baseline.outcome) throw file.error("is from a check that did not finish", kHint);
  if (std::max(baseline.inventory.pci.size(), baseline.inventory.adapters.size()) > kMostBaselineDevices)
    throw file.error(fmt::format("lists more than {} devices", kMostBaselineDevices), kHint);
  return baseline;
}

void add_waiver_option(Options& options, CheckPlan& plan) {
  options
      .add_lists("--waive", plan.waivers, {"", Waiver::parse},
                 "Do not let this finding fail the node check; may repeat")
      .placeholder = "CODE[:SUBJECT]";
}

void add_check_options(Options& options, CheckPlan& plan) {
  options
      .add("--baseline", plan.baseline_file, parsers::text("FILE"),
           "Compare with the --json result of a good node, or of this node earlier")
      .input();
  add_waiver_option(options, plan);
  options
      .add("--kernel-log", plan.kernel_log_file, parsers::text("FILE"),
           "Check all of this log file instead of the running kernel's")
      .input();
  options.add("--timeout", plan.timeout, parsers::time(100 * kMillisecond, kHour),
              "Time limit for reading the whole node; each file gets a tenth of it");
}

void check_node(const CheckPlan& plan, NodeResult& result) {
  const Deadline deadline = Deadline::after(plan.timeout);
  require_kernel_log(plan.kernel_log_file);
  std::optional<NodeResult> baseline;
  if (!plan.baseline_file.empty()) {
    baseline = read_baseline(plan.baseline_file);
    result.baseline = {.file = plan.baseline_file};
  }
  result.checked_unix_s = unix_ns() / kSecond;
  result.inventory.is_copy = !inventory::is_live_sysfs(plan.files.sysfs);
  // The first stage leaves the second at least half of the time.
  run_stage(0, plan, Deadline::after(plan.timeout / 2), result);
  if (result.inventory.identity.name.empty()) result.inventory.identity.name = result.host.name;
  run_stage(1, plan, deadline, result);
  describe_topology(result.inventory);
  judge(result, baseline ? &*baseline : nullptr, plan.waivers);
}

}  // namespace rackgauge::node
