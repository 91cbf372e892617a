// The data that data/page/heat_map.js draws.
#include <bit>

#include "view/html/mesh/shown_scan.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostCellsAcross = 128;

struct HeatCell {
  const mesh::PathSample* worst = nullptr;
  size_t pairs = 0;
  size_t failed = 0;
  bool falls_short = false;
};

using HeatCells = std::map<std::pair<size_t, size_t>, HeatCell>;

HeatCells heat_cells(const HeatMap& map, const HostAxis& axis, size_t block) {
  HeatCells cells;
  for (const mesh::PathSample& path : map.paths) {
    const float value = path.figures[map.figure];
    if (std::isnan(value) && !path.failed) continue;
    const bool falls_short = path.falls_short[map.figure] ||
                             (map.scale.marks_by_limit && mesh::is_worse(map.figure, value, map.scale.limit));
    HeatCell& cell = cells[{axis.places[path.from] / block, axis.places[path.to] / block}];
    const bool is_worst = cell.worst == nullptr || (cell.failed == 0 && path.failed) ||
                          (cell.failed == 0 && falls_short != cell.falls_short
                               ? falls_short
                               : mesh::is_worse(map.figure, value, cell.worst->figures[map.figure]));
    if (is_worst) cell.worst = &path;
    ++cell.pairs;
    cell.failed += path.failed ? 1 : 0;
    cell.falls_short |= falls_short;
  }
  return cells;
}

void add_heat_cells(JsonWriter& json, const HeatCells& cells, mesh::PathFigure figure) {
  json.open_array("cells", JsonWriter::kOneLine);
  for (const auto& [place, cell] : cells) {
    json.open_array({}, JsonWriter::kOneLine);
    json.add({}, cell.worst->from);
    json.add({}, cell.worst->to);
    json.add({}, shortened(cell.worst->figures[figure]));
    json.add({}, cell.pairs);
    json.add({}, cell.failed);
    json.add({}, cell.falls_short ? 1 : 0);
    json.close();
  }
  json.close();
}

}  // namespace

HostAxis host_axis(const ScanOverlay& overlay, const std::string& device, const std::string& id) {
  const ShownScan& lead = overlay.scans[overlay.lead];
  const size_t count = overlay.hosts.size();
  HostAxis axis{id, std::vector<size_t>(count, count)};
  std::vector<uint32_t> order;
  const auto place = [&](uint32_t host) {
    if (axis.places[host] < count) return;
    axis.places[host] = order.size();
    order.push_back(host);
  };
  std::vector<mesh::RankGroup> groups = mesh::rank_groups(lead.file->result, device);
  // The first scan's order is the one that its reader knows.
  const auto number_of = [&](mesh::Rank rank) { return lead.numbers[rank]; };
  for (mesh::RankGroup& group : groups) {
    if (group.name.empty() && groups.size() == 1) std::ranges::sort(group.ranks, {}, number_of);
    for (const mesh::Rank rank : group.ranks) place(number_of(rank));
  }
  for (uint32_t host = 0; host < count; ++host) place(host);
  if (groups.size() == 1) groups.clear();
  const Html data = data_element([&](JsonWriter& json) {
    json.add("has_ranks", overlay.is_single());
    json.add_plain("hosts", to_json(overlay.whole_names()));
    json.add_plain("labels", to_json(overlay.labels));
    json.add_plain("order", to_json(order));
    json.open_array("groups", JsonWriter::kOneLine);
    for (const mesh::RankGroup& group : groups) {
      json.open_row();
      json.add("name", group.name);
      json.add("size", group.ranks.size());
      json.close();
    }
    json.close();
  });
  axis.data = markup(R"(<div hidden id="{}">{}</div>)", id, data);
  return axis;
}

Html draw(const HeatMap& map, const HostAxis& axis) {
  // A power of two, as racks and switches tend to be.
  const size_t block = std::bit_ceil((axis.places.size() + kMostCellsAcross - 1) / kMostCellsAcross);
  const HeatCells cells = heat_cells(map, axis, block);
  if (cells.empty()) return {};
  const Html data = data_element([&](JsonWriter& json) {
    json.add("unit", map.scale.unit);
    json.add("less_is_worse", map.figure == mesh::PathFigure::kBandwidth);
    if (map.scale.unit == "ns") json.add("lost_from", shortened(mesh::kLostTime));
    json.add("baseline", shortened(map.scale.usual));
    json.add("baseline_name", map.scale.usual_name);
    json.add("limit", shortened(map.scale.limit));
    json.add("axis", axis.id);
    json.add("block", block);
    json.add_plain("suspects", to_json(map.suspects));
    add_heat_cells(json, cells, map.figure);
  });
  const bool has_repeats = std::ranges::any_of(cells, [](const auto& entry) { return entry.second.pairs > 1; });
  const std::string scope = block > 1     ? fmt::format("the worst pair of {0} by {0} ranks", block)
                            : has_repeats ? "the worst of each pair's measurements"
                                          : "";
  return markup(R"(<figure class="heat"><figcaption><b>{}</b></figcaption><canvas role="img" aria-label="{}"></canvas>)"
                R"(<output>Point at a cell for its hosts and its figure.</output>{}</figure>)",
                joined({map.title, scope}, ": "), map.title, data);
}

}  // namespace rackgauge::html
