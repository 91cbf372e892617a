#include "mesh/cell.h"

namespace rackgauge::mesh {

std::vector<Batch> Cells::repeat_of(const std::set<uint32_t>& earlier) const {
  std::vector<Batch> repeats;
  for (const uint32_t batch : earlier) {
    std::vector<Path>& paths = repeats.emplace_back(Batch{.together = batches[batch].together}).paths;
    for (size_t index = batches[batch].first_cell; index < end_of(batch); ++index) {
      if (all[index].step == 0) paths.push_back(all[index].path);
    }
  }
  return repeats;
}

}  // namespace rackgauge::mesh
