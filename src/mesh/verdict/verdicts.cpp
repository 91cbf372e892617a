#include "mesh/verdict/verdicts.h"

#include <algorithm>
#include <tuple>

namespace rackgauge::mesh {

std::vector<Suspect> merged(std::vector<Suspect> list, bool by_defect) {
  const auto key_of = [&](const Suspect& entry) {
    return std::tuple(entry.ranks.size(), entry.ranks, by_defect ? entry.defect : Defect());
  };
  std::ranges::stable_sort(list, {}, key_of);
  std::vector<Suspect> once;
  for (Suspect& entry : list) {
    if (once.empty() || !entry.is_node() || key_of(once.back()) != key_of(entry)) {
      once.push_back(std::move(entry));
      continue;
    }
    Suspect& first = once.back();
    for (std::string& device : entry.devices) {
      if (std::ranges::count(first.devices, device) == 0) first.devices.push_back(std::move(device));
    }
    first.partial &= entry.partial;
    first.bad_partners.merge(entry.bad_partners);
  }
  return once;
}

void Verdicts::merge_rails() {
  suspects = merged(by_rail, false);
  unstable = merged(std::move(unstable), false);
}

}  // namespace rackgauge::mesh
