#include "result/mesh.h"

#include <fmt/format.h>

#include <map>

namespace rackgauge {
namespace {

// The last step comes first, since it has the heaviest load. Of an automatic sweep the peaks do, since its other steps
// have different rates for each pair. Rails that a suspect or a finding names come before the rest.
void sort_by_interest(std::vector<mesh::RailStep>& steps, const MeshResult& result) {
  std::set<std::string_view> named;
  for (const mesh::Suspect& suspect : result.suspects) named.insert(suspect.devices.begin(), suspect.devices.end());
  for (const Finding& finding : result.findings) named.insert(finding.subjects.begin(), finding.subjects.end());
  const auto key = [&](const mesh::RailStep& step) {
    return std::tuple(!named.contains(step.device), !step.peak, -int64_t{step.step}, std::string_view(step.device));
  };
  std::ranges::sort(steps, {}, key);
}

std::optional<mesh::Contention> worst_contention(const Rows<mesh::SenderGroup>& groups) {
  std::optional<mesh::Contention> worst;
  unsigned last_step = 0;
  groups.for_each([&](const mesh::SenderGroup& group) {
    if (!(group.bytes_per_s > 0) || group.senders.empty()) return;
    const bool is_first = !worst;
    if (is_first) worst.emplace();
    if (is_first || group.step > last_step || (group.step == last_step && group.bytes_per_s < worst->bytes_per_s)) {
      last_step = group.step;
      worst->bytes_per_s = group.bytes_per_s;
      worst->senders = group.senders.size();
    }
    if (is_first || group.fairness < worst->fairness) {
      worst->fairness = group.fairness;
      std::tie(worst->least, worst->most) = group.extremes();
    }
  });
  return worst;
}

// A rank's place in the list is its number, and each rank that a row or a suspect names has a place.
void index_ranks(MeshResult& result) {
  std::vector<mesh::RankFacts> ranks;
  const auto place = [&](size_t rank) -> mesh::RankFacts& {
    while (ranks.size() <= rank) ranks.push_back({.rank = static_cast<mesh::Rank>(ranks.size())});
    return ranks[rank];
  };
  for (mesh::RankFacts& facts : result.ranks) {
    facts.rank = facts.rank.value_or(ranks.size());
    place(*facts.rank) = facts;
  }
  for (const mesh::Suspect& suspect : result.suspects) {
    for (const mesh::Rank rank : suspect.ranks) place(rank);
  }
  if (!result.overview) result.pairs.for_each([&](const mesh::PathRow& row) { place(std::max(row.from, row.to)); });
  result.ranks = std::move(ranks);
}

}  // namespace

namespace mesh {

std::pair<SenderShare, SenderShare> SenderGroup::extremes() const {
  auto [least, most] =
      std::ranges::minmax(senders, {}, [](const SenderShare& sender) { return std::fmax(sender.share, 0); });
  least.share = std::fmax(least.share, 0);
  most.share = std::fmax(most.share, 0);
  return {least, most};
}

std::string short_list(size_t count, const std::function<std::string(size_t)>& name_at) {
  constexpr size_t kMostInAList = 8;
  std::vector<std::string> names(std::min(count, kMostInAList));
  for (size_t index = 0; index < names.size(); ++index) names[index] = name_at(index);
  if (count > kMostInAList) names.push_back(fmt::format("{} more", count - kMostInAList));
  if (names.size() < 2) return names.empty() ? "" : names.front();
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

RankNames::RankNames(std::vector<std::string> hosts) : names_(std::move(hosts)) {
  std::map<std::string, size_t> ranks_on;
  for (const std::string& host : names_) ++ranks_on[host];
  for (size_t rank = 0; rank < names_.size(); ++rank) {
    if (!names_[rank].empty() && ranks_on[names_[rank]] > 1) names_[rank] += fmt::format(" (rank {})", rank);
  }
}

std::string RankNames::operator[](Rank rank) const {
  return rank < names_.size() && !names_[rank].empty() ? names_[rank] : fmt::format("rank {}", rank);
}

std::string RankNames::with_devices(const Suspect& suspect) const {
  if (suspect.ranks.size() != 2) {
    const std::string name = list(suspect.ranks);
    return suspect.devices.empty() ? name : fmt::format("{} [{}]", name, fmt::join(suspect.devices, ", "));
  }
  const auto end = [&](size_t index) {
    return (*this)[suspect.ranks[index]] + (suspect.devices.size() == 2 ? " [" + suspect.devices[index] + "]" : "");
  };
  return fmt::format("{} - {}", end(0), end(1));
}

std::string RankNames::list(std::span<const Rank> ranks) const {
  return short_list(ranks.size(), [&](size_t index) { return (*this)[ranks[index]]; });
}

std::string RankNames::list(std::span<const Suspect* const> suspects) const {
  return short_list(suspects.size(), [&](size_t index) { return with_devices(*suspects[index]); });
}

std::string reason_and_evidence(const Suspect& suspect) {
  if (suspect.evidence.empty()) return suspect.reason;
  std::string_view side;
  if (suspect.side == Side::kHost) side = "the signs point to the host: ";
  if (suspect.side == Side::kNetwork) {
    side = suspect.is_node() && !suspect.partial ? "the signs point to its adapter, cable or switch port: "
                                                 : "the signs point to the network: ";
  }
  return fmt::format("{}; {}{}", suspect.reason, side, suspect.evidence);
}

}  // namespace mesh

const mesh::FleetFigures* MeshResult::fleet_figures(const mesh::RailStep& step) const {
  const mesh::FleetFigures* found = nullptr;
  for (const mesh::FleetFigures& figures : fleet) {
    if (figures.device == step.device && figures.step == step.step && (found == nullptr || !figures.local))
      found = &figures;
  }
  return found;
}

std::vector<std::string> MeshResult::host_names() const {
  std::vector<std::string> names;
  names.reserve(ranks.size());
  for (const mesh::RankFacts& rank : ranks) names.push_back(rank.host);
  return names;
}

void analyse(MeshResult& result) {
  mesh::Overview overview;
  std::map<std::string, std::map<unsigned, mesh::RailStep>> rails;
  result.measurements.for_each([&](const mesh::PathRow& row) {
    ++overview.measurements;
    overview.retests += row.retest ? 1 : 0;
    overview.failed += row.ok() ? 0 : 1;
    overview.simulated |= std::ranges::count(row.flags, Flag::kSimulated) > 0;
    // A path that failed may not have come as far as to know its load.
    mesh::RailStep& step = rails[row.device][row.step];
    if (step.size_bytes == 0) step = {row.device, row.step, step.peak, row.size_bytes, row.target_ops_per_s};
    step.peak |= row.peak;
  });
  for (const auto& [device, steps] : rails) {
    for (const auto& [number, step] : steps) overview.steps.push_back(step);
  }
  sort_by_interest(overview.steps, result);
  overview.contention = worst_contention(result.groups);
  result.overview = std::move(overview);
}

void complete_saved(MeshResult& result) {
  result.measurements = Rows<mesh::PathRow>(
      [lists = std::array{result.earlier, result.pairs, result.references}](const Rows<mesh::PathRow>::Take& take) {
        for (const Rows<mesh::PathRow>& list : lists) list.for_each(take);
      });
  index_ranks(result);
  if (result.status != Status::kOk && result.outcome == Outcome::kPass) result.outcome.reset();
  if (result.status == Status::kOk && !result.outcome && !result.suspects.empty()) result.outcome = Outcome::kFail;
  if (result.overview) return;

  analyse(result);
  for (const mesh::RailStep& step : result.overview->steps) {
    for (mesh::FleetFigures& figures : result.fleet) {
      if (figures.device != step.device || figures.step != step.step) continue;
      figures.size_bytes = step.size_bytes;
      figures.target_ops_per_s = step.target_ops_per_s;
    }
  }
  if (result.status != Status::kOk) return;
  if (!result.outcome && result.overview->failed > 0) {
    result.outcome = Outcome::kInconclusive;
    if (result.verdict.empty()) result.verdict = counted(result.overview->failed, "measurement") + " failed";
  }
  if (result.verdict.empty()) {
    result.verdict =
        fmt::format("{} among {}", result.suspects.empty() ? "no suspect" : counted(result.suspects.size(), "suspect"),
                    counted(result.ranks.size(), "rank"));
  }
}

}  // namespace rackgauge
