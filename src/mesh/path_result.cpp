#include "mesh/path_result.h"

namespace rackgauge::mesh {

std::vector<JournalTrait> traits_of(const PathTraits& result) {
  // In the order of JournalTrait.
  const std::array has = {!result.compare_bandwidth,    !result.compare_latency, result.resent_many,
                          result.lost_without_overload, result.loss_is_unproven, result.is_read};
  static_assert(has.size() == kJournalTraits.size());
  std::vector<JournalTrait> traits;
  for (size_t trait = 0; trait < has.size(); ++trait) {
    if (has[trait]) traits.push_back(static_cast<JournalTrait>(trait));
  }
  return traits;
}

void set_traits(std::span<const JournalTrait> traits, PathTraits& result) {
  const auto has = [&](JournalTrait trait) { return std::ranges::count(traits, trait) > 0; };
  result.compare_bandwidth = !has(JournalTrait::kNotCompared);
  result.compare_latency = !has(JournalTrait::kLatencyNotCompared);
  result.resent_many = has(JournalTrait::kResentMany);
  result.lost_without_overload = has(JournalTrait::kLostWithoutOverload);
  result.loss_is_unproven = has(JournalTrait::kLossUnproven);
  result.is_read = has(JournalTrait::kRead);
}

std::vector<Batch> ResultLog::repeats(const std::set<uint32_t>& earlier) const {
  std::vector<Batch> again;
  for (const uint32_t batch : earlier) {
    std::vector<Path>& paths = again.emplace_back(Batch{.together = batches[batch].together}).paths;
    for (size_t index = batches[batch].first_result; index < batch_end(batch); ++index) {
      if (all[index].step == 0) paths.push_back(all[index].path);
    }
  }
  return again;
}

}  // namespace rackgauge::mesh
