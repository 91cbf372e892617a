#include "result/mesh/names.h"

#include <fmt/format.h>

#include <map>

#include "base/host_list.h"

namespace rackgauge::mesh {
namespace {

constexpr size_t kMostHostsSpeltOut = 3;

std::string with_brackets(const std::string& name, const std::vector<std::string>& devices) {
  return devices.empty() ? name : fmt::format("{} [{}]", name, fmt::join(devices, ", "));
}

}  // namespace

std::string word_list(std::span<const std::string> words) {
  if (words.size() < 2) return words.empty() ? "" : words.front();
  return fmt::format("{} and {}", fmt::join(words.first(words.size() - 1), ", "), words.back());
}

std::string short_list(size_t count, const std::function<std::string(size_t)>& name_at) {
  constexpr size_t kMostInAList = 8;
  std::vector<std::string> names(std::min(count, kMostInAList));
  for (size_t index = 0; index < names.size(); ++index) names[index] = name_at(index);
  if (count > kMostInAList) names.push_back(fmt::format("{} more", count - kMostInAList));
  return word_list(names);
}

RankNames::RankNames(std::vector<std::string> hosts) : hosts_(std::move(hosts)) {
  std::map<std::string_view, size_t> ranks_on;
  for (const std::string& host : hosts_) ++ranks_on[host];
  for (const std::string& host : hosts_) shares_host_.push_back(ranks_on[host] > 1);
}

std::string RankNames::operator[](Rank rank) const {
  if (rank >= hosts_.size() || hosts_[rank].empty()) return fmt::format("rank {}", rank);
  return shares_host_[rank] ? fmt::format("{} (rank {})", hosts_[rank], rank) : hosts_[rank];
}

std::string RankNames::with_devices(const Suspect& suspect) const {
  if (suspect.kind == SuspectKind::kCut && suspect.groups.size() == 2)
    return with_brackets(fmt::format("{} - {}", ranges(suspect.groups[0]), ranges(suspect.groups[1])), suspect.devices);
  if (!suspect.is_link() || suspect.ranks.size() != 2) return with_brackets(list(suspect.ranks), suspect.devices);
  const auto end = [&](size_t index) {
    return (*this)[suspect.ranks[index]] + (suspect.devices.size() == 2 ? " [" + suspect.devices[index] + "]" : "");
  };
  return fmt::format("{} - {}", end(0), end(1));
}

std::string RankNames::list(std::span<const Rank> ranks) const {
  if (ranks.size() > kMostHostsSpeltOut) return ranges(ranks);
  return short_list(ranks.size(), [&](size_t index) { return (*this)[ranks[index]]; });
}

std::string RankNames::ranges(std::span<const Rank> ranks) const {
  std::vector<std::string> words;
  std::vector<std::string> hosts;
  for (const Rank rank : ranks) {
    const bool is_only_its_host = rank < hosts_.size() && !hosts_[rank].empty() && !shares_host_[rank];
    (is_only_its_host ? hosts : words).push_back((*this)[rank]);
  }
  if (!hosts.empty()) words.insert(words.begin(), host_ranges(hosts, RangeStyle::kShortest));
  return fmt::to_string(fmt::join(words, ", "));
}

std::string RankNames::list(std::span<const Suspect* const> suspects) const {
  std::map<std::vector<std::string>, std::vector<Rank>> nodes_by_devices;
  for (const Suspect* suspect : suspects) {
    if (suspect->is_node()) std::ranges::copy(suspect->ranks, std::back_inserter(nodes_by_devices[suspect->devices]));
  }
  std::erase_if(nodes_by_devices, [](const auto& entry) { return entry.second.size() <= kMostHostsSpeltOut; });
  std::vector<std::string> words;
  words.reserve(suspects.size());
  for (const auto& [devices, ranks] : nodes_by_devices) words.push_back(with_brackets(list(ranks), devices));
  for (const Suspect* suspect : suspects) {
    if (!suspect->is_node() || !nodes_by_devices.contains(suspect->devices)) words.push_back(with_devices(*suspect));
  }
  return word_list(words);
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
