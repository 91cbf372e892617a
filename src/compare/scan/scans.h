// Compares two scans of a rack. docs/reference/compare.md has the rules.
#pragma once

#include "compare/comparison.h"
#include "result/mesh/matching.h"

namespace rackgauge::compare {

struct Scan {
  std::string name;
  MeshResult result;
  std::vector<uint32_t> numbers;  // Of each rank, among the matched hosts.
  mesh::ScanPaths paths;          // Of the steps that both scans have, in the same order.
};

// One cause: what a scan suspects, or what got worse, or both. The kind kRail stands for the whole fleet.
struct Culprit {
  mesh::SuspectKind kind = mesh::SuspectKind::kNode;
  std::vector<uint32_t> hosts;  // In rising order. Of a cut, those behind it.
  std::vector<const mesh::Suspect*> old_suspects;
  std::vector<const mesh::Suspect*> new_suspects;
  const mesh::Suspect* newly_suspected = nullptr;  // One of the new scan's that the old did not have.
  std::vector<FigureChange> regressions;
};

// A change that is no regression, and yet stands against a pass.
struct Doubt {
  FigureChange change;
  Concern concern = Concern::kNoisy;
};

struct ScanComparison {
  // The culprit with that kind and those hosts, which is added if there is none.
  Culprit& culprit(mesh::SuspectKind kind, const std::vector<uint32_t>& numbers);
  // Each of their hosts once.
  std::vector<std::string> host_names(std::span<const uint32_t> numbers) const;

  Scan before;
  Scan after;
  Rules rules;
  mesh::MatchedHosts hosts;
  std::map<std::pair<mesh::SuspectKind, std::vector<uint32_t>>, Culprit> culprits;
  std::vector<FigureChange> oversubscription_regressions;
  std::vector<Doubt> doubts;
  std::set<uint32_t> unmeasured;  // Hosts of both scans that only the old one measured in some step.
};

// Gives each suspect of either scan its culprit.
void match_suspects(ScanComparison& comparison);

// Adds the rows, the counts, and the culprits of what got worse.
void compare_figures(ScanComparison& comparison, CompareResult& result);

// Draws the outcome and the findings. Returns why the command fails, as Comparison::failure does.
std::optional<Error> conclude(const ScanComparison& comparison, CompareResult& result);

// Fills in the result. Returns as conclude() does, and throws if a file is damaged or a chosen figure is no scan's.
std::optional<Error> compare_scans(Scan before, Scan after, const Rules& rules, CompareResult& result);

// The entry of that rail, or null.
const mesh::Oversubscription* oversubscription_of(const Scan& scan, std::string_view device);

Subject subject_of(Subject::Type type, const mesh::RailStep& step);

}  // namespace rackgauge::compare
