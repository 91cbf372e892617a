#include "view/html/heat_map.h"

#include <bit>
#include <map>

#include "view/html/parts.h"
#include "view/html/plot.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostCellsAcross = 128;

struct Cell {
  HeatMap::Pair worst;
  size_t pairs = 0;
  size_t failed = 0;
};

}  // namespace

std::optional<double> median_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Html draw(const HeatMap& map) {
  if (map.pairs.empty()) return {};
  // A power of two, as racks and switches tend to be.
  const size_t block = std::bit_ceil((map.hosts.size() + kMostCellsAcross - 1) / kMostCellsAcross);
  std::map<std::pair<size_t, size_t>, Cell> cells;
  std::vector<double> values;
  for (const HeatMap::Pair& pair : map.pairs) {
    Cell& cell = cells.try_emplace({pair.from / block, pair.to / block}, Cell{pair}).first->second;
    ++cell.pairs;
    cell.failed += pair.value ? 0 : 1;
    if (pair.value) values.push_back(*pair.value);
    if (cell.worst.value && (!pair.value || (*pair.value < *cell.worst.value) == map.less_is_worse)) cell.worst = pair;
  }
  const Html data = data_element([&](JsonWriter& json) {
    json.add("unit", map.unit);
    json.add("less_is_worse", map.less_is_worse);
    json.add("median", shortened(median_of(values)));
    json.add("ranks", map.hosts.size());
    json.add("block", block);
    json.open_array("hosts", JsonWriter::kOneLine);
    for (const std::string& host : map.hosts) json.add({}, host);
    json.close();
    json.open_array("suspects", JsonWriter::kOneLine);
    for (const size_t rank : map.suspects) json.add({}, rank);
    json.close();
    json.open_array("cells", JsonWriter::kOneLine);
    for (const auto& [place, cell] : cells) {
      json.open_array({}, JsonWriter::kOneLine);
      json.add({}, cell.worst.from);
      json.add({}, cell.worst.to);
      json.add({}, shortened(cell.worst.value));
      json.add({}, cell.pairs);
      json.add({}, cell.failed);
      json.close();
    }
    json.close();
  });
  const std::string scope = block > 1                         ? fmt::format("the worst pair of {0} by {0} ranks", block)
                            : cells.size() < map.pairs.size() ? "the worst of each pair's measurements"
                                                              : "";
  return markup(R"(<figure class="heat"><figcaption><b>{}</b></figcaption><canvas role="img" aria-label="{}"></canvas>)"
                R"(<output>Point at a cell for its hosts and its figure.</output>{}</figure>)",
                joined({map.title, scope}, ": "), map.title, data);
}

}  // namespace rackgauge::html
