#include "compare/scan/scans.h"

#include <fmt/format.h>

namespace rackgauge::compare {
namespace {

// `rate` is what the figure is called for a bench.
Rules rules_for_scans(Rules rules) {
  for (std::string& name : rules.figures) {
    if (name == kRateName) name = "bandwidth";
    if (std::ranges::count(mesh::kPathFigures, name, &Named<mesh::PathFigure>::name) == 0) {
      throw usage_error(fmt::format("--figures: a scan has no '{}'", name),
                        "choose among " + list_names(mesh::kPathFigures));
    }
  }
  return rules;
}

// A search takes each pair through rates of its own, and the scan did not compare those steps either.
std::map<mesh::StepKey, mesh::RailStep> comparable_steps(const MeshResult& result) {
  const auto steps = mesh::keyed_steps(result);
  const bool has_peaks = std::ranges::any_of(steps, [](const auto& entry) { return entry.first.peak; });
  std::set<std::pair<std::string_view, unsigned>> compared;
  for (const mesh::FleetFigures& fleet : result.fleet) compared.emplace(fleet.device, fleet.step);
  std::map<mesh::StepKey, mesh::RailStep> comparable;
  for (const auto& [key, step] : steps) {
    if (compared.empty() ? step.peak || !has_peaks : compared.contains({step.device, step.step}))
      comparable.emplace(key, step);
  }
  return comparable;
}

void read_matching_steps(ScanComparison& comparison, CompareResult& result) {
  const auto old_steps = comparable_steps(comparison.before.result);
  // A step in which every path failed has no fleet's figures, and is compared all the same.
  std::map<mesh::StepKey, mesh::RailStep> new_steps;
  for (const auto& [key, step] : mesh::keyed_steps(comparison.after.result)) new_steps.emplace(key, step);
  std::vector<mesh::RailStep> from;
  std::vector<mesh::RailStep> to;
  for (const auto& [key, step] : old_steps) {
    if (const auto twin = new_steps.find(key); twin != new_steps.end()) {
      from.push_back(step);
      to.push_back(twin->second);
    } else {
      result.only_old.push_back(subject_of(Subject::kFleet, step));
    }
  }
  for (const auto& [key, step] : comparable_steps(comparison.after.result)) {
    if (!old_steps.contains(key)) result.only_new.push_back(subject_of(Subject::kFleet, step));
  }
  // A retest runs without the others, so on these rails it is faster than any path of the scan's own rounds.
  std::set<std::string> oversubscribed;
  for (const Scan* scan : {&comparison.before, &comparison.after}) {
    for (const mesh::Oversubscription& rail : scan->result.oversubscription) oversubscribed.insert(rail.device);
  }
  for (Scan* scan : {&comparison.before, &comparison.after}) {
    scan->paths = mesh::collect_paths(scan->result, scan == &comparison.before ? from : to, oversubscribed);
    scan->numbers = comparison.hosts.add(scan->paths);
  }
}

Side::Facts plan_facts(const MeshResult& result) {
  const mesh::PlanSummary& plan = result.plan;
  Side::Facts facts = {{"transport", plan.transport}, {"op", plan.op}};
  if (plan.pattern) facts["pattern"] = name_of(mesh::kPatterns, *plan.pattern);
  if (plan.probe) facts["probe"] = name_of(mesh::kProbes, *plan.probe);
  if (plan.pattern) facts["parallel"] = plan.parallel ? std::to_string(*plan.parallel) : "not set";
  if (plan.depth) facts["depth"] = std::to_string(*plan.depth);
  if (plan.threads) facts["threads"] = std::to_string(*plan.threads);
  for (const mesh::TestedRail& rail : result.rails) {
    if (rail.threads > 0) facts["threads of " + rail.device] = std::to_string(rail.threads);
  }
  return facts;
}

// An earlier release did not store every fact.
std::vector<std::string> differences_in_common(Side::Facts before, Side::Facts after) {
  std::erase_if(after, [](const auto& fact) { return fact.second.empty(); });
  std::erase_if(before, [&](const auto& fact) { return fact.second.empty() || !after.contains(fact.first); });
  std::erase_if(after, [&](const auto& fact) { return !before.contains(fact.first); });
  return differences(before, after);
}

// What changed on the hosts is the first place to look for the cause of a regression.
void warn_of_changed_hosts(const ScanComparison& comparison, CompareResult& result) {
  constexpr size_t kMostChanges = 8;
  const auto facts_by_host = [&](const Scan& scan) {
    std::map<uint32_t, Side::Facts> all;
    for (size_t rank = 0; rank < scan.result.ranks.size(); ++rank) {
      Side::Facts& facts = all[scan.numbers[rank]];
      facts = {{"cpu", scan.result.ranks[rank].cpu}, {"kernel", scan.result.ranks[rank].kernel}};
      for (const mesh::TestedRail& rail : scan.result.rails) {
        if (rank >= rail.ports.size() || rail.ports[rank].facts.device.empty()) continue;
        const mesh::PortFacts& port = rail.ports[rank].facts;
        facts["firmware of " + rail.device] = port.firmware;
        if (port.mtu > 0) facts["mtu of " + rail.device] = std::to_string(port.mtu);
        if (port.link_bits_per_s > 0)
          facts["rate of " + rail.device] = format_bit_rate(static_cast<double>(port.link_bits_per_s) / 8);
      }
    }
    return all;
  };
  std::map<uint32_t, Side::Facts> old_facts = facts_by_host(comparison.before);
  std::map<std::string, std::vector<uint32_t>> changes;
  for (const auto& [host, facts] : facts_by_host(comparison.after)) {
    for (const std::string& text : differences_in_common(old_facts[host], facts)) changes[text].push_back(host);
  }
  for (size_t count = 0; const auto& [text, hosts] : changes) {
    if (count++ == kMostChanges) {
      result.warnings.push_back(fmt::format("the machines differ in {} more ways", changes.size() - kMostChanges));
      break;
    }
    result.warnings.push_back(fmt::format("the machines differ: {}, on {}", text, comparison.hosts.ranges(hosts)));
  }
}

}  // namespace

Culprit& ScanComparison::culprit(mesh::SuspectKind kind, const std::vector<uint32_t>& numbers) {
  return culprits.try_emplace({kind, numbers}, Culprit{kind, numbers}).first->second;
}

std::vector<std::string> ScanComparison::host_names(std::span<const uint32_t> numbers) const {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const uint32_t number : numbers) {
    const std::string& name = hosts.host(number).empty() ? hosts.name(number) : hosts.host(number);
    if (seen.insert(name).second) names.push_back(name);
  }
  return names;
}

const mesh::Oversubscription* oversubscription_of(const Scan& scan, std::string_view device) {
  const auto found = std::ranges::find(scan.result.oversubscription, device, &mesh::Oversubscription::device);
  return found == scan.result.oversubscription.end() ? nullptr : &*found;
}

Subject subject_of(Subject::Type type, const mesh::RailStep& step) {
  return {.type = type,
          .size = step.size_bytes,
          .rate = std::isfinite(step.target_ops_per_s) ? std::optional(step.target_ops_per_s) : std::nullopt,
          .device = step.device};
}

std::optional<Error> compare_scans(Scan before, Scan after, const Rules& rules, CompareResult& result) {
  ScanComparison comparison{std::move(before), std::move(after), rules_for_scans(rules)};
  result.scans.emplace();
  read_matching_steps(comparison, result);
  // Two racks that share no host have no past in common, so nothing of the new one is held against it.
  if (comparison.hosts.size() < comparison.before.numbers.size() + comparison.after.numbers.size()) {
    match_suspects(comparison);
    compare_figures(comparison, result);
  }
  for (const std::string& text :
       differences_in_common(plan_facts(comparison.before.result), plan_facts(comparison.after.result)))
    result.warnings.push_back("the plans differ: " + text);
  warn_of_changed_hosts(comparison, result);
  if (!result.only_new.empty()) {
    result.warnings.push_back(
        fmt::format("no match for {} of '{}'", counted(result.only_new.size(), "step"), comparison.after.name));
  }
  return conclude(comparison, result);
}

}  // namespace rackgauge::compare
