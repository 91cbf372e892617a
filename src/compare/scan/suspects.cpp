// Which suspects of two scans are the same.
#include "compare/scan/scans.h"

namespace rackgauge::compare {
namespace {

std::vector<uint32_t> numbers_of(const Scan& scan, std::span<const mesh::Rank> ranks) {
  std::set<uint32_t> numbers;
  for (const mesh::Rank rank : ranks) {
    if (rank < scan.numbers.size()) numbers.insert(scan.numbers[rank]);
  }
  return {numbers.begin(), numbers.end()};
}

std::vector<uint32_t> hosts_of(const Scan& scan, const mesh::Suspect& suspect) {
  if (suspect.kind == mesh::SuspectKind::kRail) return {};
  return numbers_of(scan, suspect.groups.empty() ? suspect.ranks : suspect.groups.front());
}

bool are_mostly_the_same(std::span<const uint32_t> one, std::span<const uint32_t> other) {
  std::vector<uint32_t> shared;
  std::ranges::set_intersection(one, other, std::back_inserter(shared));
  return 2 * shared.size() > std::max(one.size(), other.size());
}

// Hosts come and go behind a switch, and a scan may name either side of a cut first.
Culprit* same_group(ScanComparison& comparison, const mesh::Suspect& suspect) {
  std::vector<std::vector<uint32_t>> sides = {hosts_of(comparison.after, suspect)};
  if (suspect.groups.size() == 2) sides.push_back(numbers_of(comparison.after, suspect.groups.back()));
  for (auto place = comparison.culprits.lower_bound({suspect.kind, {}});
       place != comparison.culprits.end() && place->second.kind == suspect.kind; ++place) {
    Culprit& culprit = place->second;
    const auto fits = [&](const std::vector<uint32_t>& side) { return are_mostly_the_same(side, culprit.hosts); };
    if (!culprit.old_suspects.empty() && std::ranges::any_of(sides, fits)) return &culprit;
  }
  return nullptr;
}

bool carries_nothing(const mesh::Suspect& suspect) { return suspect.defect <= mesh::Defect::kFailed; }

// A suspect is new again once it is bad on another rail, or no longer merely slow.
bool was_suspected(const Culprit& culprit, const mesh::Suspect& suspect) {
  const auto was_on = [&](const std::string& device) {
    return std::ranges::any_of(culprit.old_suspects, [&](const mesh::Suspect* old) {
      return (device.empty() || mesh::is_on_rail(*old, device)) && (carries_nothing(*old) || !carries_nothing(suspect));
    });
  };
  return suspect.devices.empty() ? was_on(suspect.rail_name) : std::ranges::all_of(suspect.devices, was_on);
}

}  // namespace

void match_suspects(ScanComparison& comparison) {
  for (const mesh::Suspect& suspect : comparison.before.result.suspects)
    comparison.culprit(suspect.kind, hosts_of(comparison.before, suspect)).old_suspects.push_back(&suspect);
  for (const mesh::Suspect& suspect : comparison.after.result.suspects) {
    const bool is_group = suspect.kind == mesh::SuspectKind::kCut || suspect.kind == mesh::SuspectKind::kSwitch;
    Culprit* culprit = is_group ? same_group(comparison, suspect) : nullptr;
    if (culprit == nullptr) culprit = &comparison.culprit(suspect.kind, hosts_of(comparison.after, suspect));
    culprit->new_suspects.push_back(&suspect);
    if (culprit->newly_suspected == nullptr && !was_suspected(*culprit, suspect)) culprit->newly_suspected = &suspect;
  }
}

}  // namespace rackgauge::compare
