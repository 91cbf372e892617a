#include "cpu/model.h"

#include <algorithm>

#include "base/text.h"
#include "cpu/data_files.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

enum Column { kVendor, kFamily, kModels, kSteppings, kUarch, kTable, kPerfTable, kLibpfmPmu, kProduct };

// No ranges at all stand for every value.
bool within(unsigned value, std::string_view ranges, int base) {
  return ranges.empty() || std::ranges::any_of(split_words(ranges), [&](std::string_view range) {
           const std::vector<std::string_view> ends = split(range, '-');
           return whole_number(ends.front(), base).value() <= value && value <= whole_number(ends.back(), base).value();
         });
}

}  // namespace

Model Model::of(const CpuId& id) {
  for (const Fields& line : data_file("models.txt")) {
    if (line.at(kVendor) == id.vendor && within(id.family, line.at(kFamily), 10) &&
        within(id.model, line.at(kModels), 16) && within(id.stepping, line.at(kSteppings), 10)) {
      return {line.at(kUarch), line.at(kTable), line.at(kPerfTable), line.at(kLibpfmPmu), line.at(kProduct)};
    }
  }
  return {};
}

bool is_known_perf_table(std::string_view name) {
  return std::ranges::any_of(data_file("models.txt"), [&](const Fields& line) { return line.at(kPerfTable) == name; });
}

}  // namespace rackgauge::cpu
