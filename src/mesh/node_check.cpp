#include "mesh/node_check.h"

#include <fmt/format.h>

#include "check/node/job.h"
#include "mesh/judge.h"

namespace rackgauge::mesh {
namespace {

// Rank 0 holds those of every rank. Errors come first.
constexpr size_t kMostFindingsOfACheck = 16;

// What the check found of the adapter behind a port, or else its first error.
std::string citation(const Fleet& fleet, const Suspect& suspect, const NodeCheck& check) {
  const std::string device = adapter_of(suspect.devices.empty() ? "" : suspect.devices.front());
  const auto behind = check.adapters.find(device);
  const std::string& adapter = behind == check.adapters.end() ? device : behind->second;
  const std::vector<Finding>& findings = check.verdict.findings;
  auto found = std::ranges::find_if(
      findings, [&](const Finding& finding) { return std::ranges::count(finding.subjects, adapter) > 0; });
  if (found == findings.end()) found = std::ranges::find(findings, Severity::kError, &Finding::severity);
  if (found != findings.end()) return fmt::format("its node check finds [{}] {}", found->code, found->message);

  // A lesser slot is no fault of a node by itself, but it is among its like.
  const auto link_of = [&](Rank rank) { return fleet.pcie_link(rank, suspect.rail); };
  const std::string own = link_of(suspect.ranks.front());
  std::map<std::string, size_t> counts;
  for (const Rank rank : fleet.all_ranks()) ++counts[link_of(rank)];
  const std::string usual = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
  if (own.empty() || usual.empty() || own == usual) return {};
  return fmt::format("its adapter's PCIe link runs at {}, while that of most nodes runs at {}", own, usual);
}

}  // namespace

NodeCheck run_node_check(const node::CheckPlan& plan) {
  NodeResult result;
  result.host = HostInfo::read(plan.files);
  node::check_node(plan, result);
  return digest_of(result);
}

NodeCheck digest_of(const NodeResult& result) {
  NodeCheck check{.verdict = {.outcome = result.outcome}};
  for (const Finding& finding : result.findings) {
    if (finding.severity != Severity::kNote && check.verdict.findings.size() < kMostFindingsOfACheck)
      check.verdict.add(finding);
  }
  const node::Inventory& node = result.inventory;
  for (const node::Adapter& adapter : node.adapters) {
    check.pcie_links[adapter.name] = node::link_words(adapter.link);
    check.adapters[adapter.name] = adapter.name;
    for (const node::AdapterPort& port : adapter.ports) {
      if (!port.interface.empty()) check.adapters[port.interface] = adapter.name;
    }
  }
  check.facts = {
      {"gpus", std::to_string(node.gpus.size())},
      {"adapters", std::to_string(node.adapters.size())},
      {"gpu_model", node.gpus.empty() ? "" : node.gpus.front().model},
      {"gpu_driver", node.nvidia ? node.nvidia->version : ""},
      {"product", node.identity.product},
      {"bios", node.host.bios},
      {"cpus", node.host.cpus ? std::to_string(*node.host.cpus) : ""},
      // Like nodes differ by what their kernels have reserved.
      {"memory", node.host.memory_bytes ? format_size((*node.host.memory_bytes + kGiB / 2) / kGiB * kGiB) : ""}};
  return check;
}

void cite_node_checks(const Fleet& fleet, Verdicts& verdicts) {
  for (Suspect& suspect : verdicts.by_rail) {
    if (!suspect.is_node() || suspect.defect == Defect::kLostRank || !suspect.cited.empty()) continue;
    const std::optional<NodeCheck>& check = fleet.node(suspect.ranks.front()).check;
    if (check) suspect.cited = citation(fleet, suspect, *check);
    if (!suspect.cited.empty()) suspect.reason += ", and " + suspect.cited;
  }
}

std::vector<Rank> ranks_that_failed_their_check(const Fleet& fleet) {
  std::vector<Rank> ranks = fleet.all_ranks();
  std::erase_if(ranks, [&](Rank rank) {
    const std::optional<NodeCheck>& check = fleet.node(rank).check;
    return !check || check->verdict.outcome != Outcome::kFail;
  });
  return ranks;
}

std::vector<Finding> node_check_findings(const Fleet& fleet) {
  struct Failures {
    const Finding* first;
    std::vector<Rank> ranks;
    std::vector<std::string> devices;
  };
  std::map<std::string, Failures> by_code;
  std::vector<Rank> undecided;
  for (const Rank rank : fleet.all_ranks()) {
    const std::optional<NodeCheck>& check = fleet.node(rank).check;
    if (!check) continue;
    if (check->verdict.outcome == Outcome::kInconclusive) undecided.push_back(rank);
    for (const Finding& finding : check->verdict.findings) {
      if (finding.severity != Severity::kError) continue;
      Failures& failures = by_code.try_emplace(finding.code, Failures{&finding}).first->second;
      if (failures.ranks.empty() || failures.ranks.back() != rank) failures.ranks.push_back(rank);
      std::ranges::copy(finding.subjects, std::back_inserter(failures.devices));
    }
  }
  std::vector<Finding> findings;
  findings.reserve(by_code.size() + 1);
  for (const auto& [code, failures] : by_code) {
    const std::string first = failures.ranks.size() > 1 ? "; on " + fleet.names()[failures.ranks.front()] : "";
    findings.push_back({code, Severity::kError,
                        fmt::format("the node check fails on {}{}: {}", fleet.names().list(failures.ranks), first,
                                    failures.first->message),
                        fmt::format("{}; or accept it with --waive {}", failures.first->remedy, code),
                        subjects(fleet, failures.ranks, failures.devices)});
  }
  if (!undecided.empty()) {
    findings.push_back({"node-check", Severity::kNote,
                        "the node check could not read or judge everything on " + fleet.names().list(undecided),
                        "run 'rackgauge check' there as root", subjects(fleet, undecided)});
  }
  return findings;
}

}  // namespace rackgauge::mesh
