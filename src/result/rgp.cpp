#include "result/rgp.h"

namespace rackgauge {

std::optional<double> RgpSummary::waves() const {
  std::optional<double> sum;
  for (const RgpStream& stream : streams) {
    if (stream.waves) sum = sum.value_or(0) + static_cast<double>(*stream.waves);
  }
  return sum;
}

std::vector<RgpInstructionShare> RgpSummary::instruction_mix() const {
  double all = 0;
  for (const auto& [name, count] : instructions) all += static_cast<double>(count);
  std::vector<RgpInstructionShare> mix;
  for (const auto& [name, count] : instructions) {
    if (count > 0) mix.push_back({name, count, static_cast<double>(count) / all});
  }
  std::ranges::stable_sort(mix, std::greater(), &RgpInstructionShare::count);
  return mix;
}

}  // namespace rackgauge
