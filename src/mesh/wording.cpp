#include "mesh/wording.h"

#include <fmt/format.h>

#include <algorithm>

namespace rackgauge::mesh {

std::string some_of(size_t count, const std::function<std::string(size_t)>& name_at) {
  constexpr size_t kMostInAList = 8;
  std::vector<std::string> names(std::min(count, kMostInAList));
  for (size_t index = 0; index < names.size(); ++index) names[index] = name_at(index);
  if (count > kMostInAList) names.push_back(fmt::format("{} more", count - kMostInAList));
  if (names.size() < 2) return names.empty() ? "" : names.front();
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

std::string names_of(const Fleet& fleet, std::span<const Rank> ranks) {
  return some_of(ranks.size(), [&](size_t index) { return fleet.name_of(ranks[index]); });
}

std::string name_with_devices(const Fleet& fleet, const Suspect& suspect) {
  if (suspect.is_node()) {
    const std::string name = fleet.name_of(suspect.ranks.front());
    return suspect.devices.empty() ? name : fmt::format("{} [{}]", name, fmt::join(suspect.devices, ", "));
  }
  const auto end = [&](size_t index) {
    return fleet.name_of(suspect.ranks[index]) +
           (suspect.devices.size() == 2 ? " [" + suspect.devices[index] + "]" : "");
  };
  return fmt::format("{} - {}", end(0), end(1));
}

std::string names_of(const Fleet& fleet, std::span<const Suspect* const> suspects) {
  return some_of(suspects.size(), [&](size_t index) { return name_with_devices(fleet, *suspects[index]); });
}

std::string case_against(const Suspect& suspect) {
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
