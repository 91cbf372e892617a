#include "result/mesh/result.h"

#include <fmt/format.h>

#include <map>
#include <numeric>

#include "result/link/evidence.h"

namespace rackgauge {
namespace {

double most_time(double usual, double ratio, Nanos floor) {
  return ratio > 0 ? std::max(ratio * usual, usual + static_cast<double>(floor)) : mesh::kUnmeasured;
}

// The steps that show the suspects come first, and then the rails that a suspect or a finding names. Of the rest the
// last step leads, since it has the heaviest load. Of an automatic sweep the peaks do, since its other steps have
// different rates for each pair.
void sort_by_interest(std::vector<mesh::RailStep>& steps, const MeshResult& result) {
  std::set<std::string_view> named;
  for (const mesh::Suspect& suspect : result.suspects) named.insert(suspect.devices.begin(), suspect.devices.end());
  for (const Finding& finding : result.findings) named.insert(finding.subjects.begin(), finding.subjects.end());
  for (const mesh::Oversubscription& rail : result.oversubscription) named.insert(rail.device);
  std::map<std::pair<std::string_view, unsigned>, size_t> first_suspects;
  for (const mesh::Suspect& suspect : result.suspects) {
    named.insert(suspect.rail_name);
    if (suspect.step > 0) first_suspects.try_emplace({suspect.rail_name, suspect.step}, first_suspects.size());
  }
  const auto key = [&](const mesh::RailStep& step) {
    const auto shown = first_suspects.find({step.device, step.step});
    return std::tuple(shown == first_suspects.end() ? first_suspects.size() : shown->second,
                      !named.contains(step.device), !step.peak, -int64_t{step.step}, std::string_view(step.device));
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
    for (const std::vector<mesh::Rank>& group : suspect.groups) std::ranges::for_each(group, place);
  }
  if (!result.overview) result.pairs.for_each([&](const mesh::PathRow& row) { place(std::max(row.from, row.to)); });
  result.ranks = std::move(ranks);
}

// A suspect whose file gives no `kind` is read as a node.
void infer_kinds(std::vector<mesh::Suspect>& suspects) {
  for (mesh::Suspect& suspect : suspects) {
    if (suspect.is_node() && suspect.groups.size() == 2) suspect.kind = mesh::SuspectKind::kCut;
    if (suspect.is_node() && suspect.ranks.size() == 2) suspect.kind = mesh::SuspectKind::kLink;
  }
}

// Deals each rank to the first group that asks for it.
class RankDealer {
 public:
  explicit RankDealer(size_t ranks) : is_dealt_(ranks) {}

  void deal(const std::string& name, std::span<const mesh::Rank> ranks) {
    mesh::RankGroup group{name};
    for (const mesh::Rank rank : ranks) {
      if (rank >= is_dealt_.size() || is_dealt_[rank]) continue;
      is_dealt_[rank] = true;
      group.ranks.push_back(rank);
    }
    std::ranges::sort(group.ranks);
    if (!group.ranks.empty()) groups_.push_back(std::move(group));
  }

  std::vector<mesh::RankGroup> with_the_rest() && {
    std::vector<mesh::Rank> all(is_dealt_.size());
    std::iota(all.begin(), all.end(), 0);
    deal("", all);
    return std::move(groups_);
  }

  size_t groups() const { return groups_.size(); }

 private:
  std::vector<bool> is_dealt_;
  std::vector<mesh::RankGroup> groups_;
};

}  // namespace

namespace mesh {

bool is_on_rail(const Suspect& suspect, std::string_view device) {
  return suspect.rail_name == device || std::ranges::count(suspect.devices, device) > 0 ||
         (suspect.rail_name.empty() && (suspect.devices.empty() || device.empty()));
}

std::vector<RankGroup> rank_groups(const MeshResult& result, std::string_view device) {
  RankDealer by_switch(result.ranks.size());
  std::map<std::vector<Rank>, std::string> switch_names;
  for (const Switch& each : result.switches) {
    if (!each.device.empty() && each.device != device) continue;
    by_switch.deal(each.name, each.ranks);
    switch_names.try_emplace(each.ranks, each.name);
  }
  std::vector<RankGroup> switches = std::move(by_switch).with_the_rest();

  RankDealer by_cut(result.ranks.size());
  // The far side of one cut holds the ranks behind the others, so those are dealt first.
  for (const bool is_behind : {true, false}) {
    for (const Suspect& suspect : result.suspects) {
      if (suspect.groups.empty() || !is_on_rail(suspect, device)) continue;
      const std::span all(suspect.groups);
      for (const std::vector<Rank>& group : is_behind ? all.first(1) : all.subspan(1)) {
        constexpr size_t kLetters = 26;
        const auto named = switch_names.find(group);
        const size_t number = by_cut.groups();
        by_cut.deal(named != switch_names.end() ? named->second
                    : number < kLetters         ? std::string(1, static_cast<char>('A' + number))
                                                : std::to_string(number + 1),
                    group);
      }
    }
  }
  if (by_cut.groups() == 0) return switches;

  std::vector<size_t> switch_of(result.ranks.size());
  for (size_t index = 0; index < switches.size(); ++index) {
    for (const Rank rank : switches[index].ranks) switch_of[rank] = index;
  }
  std::vector<RankGroup> groups = std::move(by_cut).with_the_rest();
  for (RankGroup& group : groups) std::ranges::stable_sort(group.ranks, {}, [&](Rank rank) { return switch_of[rank]; });
  return groups;
}

double Tolerance::least_bandwidth(double usual) const {
  return bandwidth_ratio > 0 ? std::min(bandwidth_ratio * usual, usual - bandwidth_floor) : kUnmeasured;
}

double Tolerance::least_bandwidth(double usual, const std::optional<LineRate>& line) const {
  // On a rail that barely reaches the expected rate, noise alone must not single out a path.
  constexpr double kNearTheBaseline = 0.95;
  const double expected = line && line->is_expected() ? kLeastLineRateShare * line->payload_bytes_per_s : kUnmeasured;
  // A baseline that is itself too slow is the whole rail's fault.
  return std::fmax(least_bandwidth(usual),
                   usual >= expected ? std::min(expected, kNearTheBaseline * usual) : kUnmeasured);
}

double Tolerance::most_p50(double usual) const { return most_time(usual, latency_ratio, latency_floor); }

double Tolerance::most_p99(double usual) const { return most_time(usual, tail_ratio, tail_floor); }

std::pair<SenderShare, SenderShare> SenderGroup::extremes() const {
  auto [least, most] =
      std::ranges::minmax(senders, {}, [](const SenderShare& sender) { return std::fmax(sender.share, 0); });
  least.share = std::fmax(least.share, 0);
  most.share = std::fmax(most.share, 0);
  return {least, most};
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
  infer_kinds(result.suspects);
  infer_kinds(result.unstable);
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
