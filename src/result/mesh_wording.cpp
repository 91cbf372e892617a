#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "result/mesh.h"

namespace rackgauge::mesh {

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

}  // namespace rackgauge::mesh
