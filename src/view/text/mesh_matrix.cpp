#include <fmt/format.h>

#include "view/mesh_words.h"
#include "view/text/print.h"
#include "view/text/text_table.h"

namespace rackgauge::mesh {
namespace {

constexpr size_t kMostRanksInAMatrix = 16;

// All cells have one unit, which keeps them narrow.
struct MatrixUnit {
  std::string text(float value) const {
    if (is_time && value >= kLostTime) return "lost";
    const double scaled = value / size;
    return fmt::format("{:.{}f}", scaled, scaled >= 99.95 ? 0 : scaled >= 0.995 ? 1 : 2);
  }

  std::string_view name;
  double size = 1;
  bool is_time = false;
};

MatrixUnit matrix_unit(PathFigure figure, double usual) {
  if (figure == PathFigure::kLoss) return {"%", 0.01};
  if (figure != PathFigure::kBandwidth) return usual >= 1e6 ? MatrixUnit{"ms", 1e6, true} : MatrixUnit{"us", 1e3, true};
  if (usual >= 10 * kBytesPerGigabit) return {"Gbit/s", kBytesPerGigabit};
  return usual >= 125e3 ? MatrixUnit{"Mbit/s", 125e3} : MatrixUnit{"kbit/s", 125};
}

using MatrixCells = std::map<std::pair<uint32_t, uint32_t>, const PathSample*>;

// A path that was measured more than once shows its worst.
MatrixCells matrix_cells(const StepPaths& step, PathFigure figure) {
  MatrixCells cells;
  for (const PathSample& path : step.paths) {
    const PathSample*& cell = cells[{path.from, path.to}];
    if (cell == nullptr || path.failed || is_worse(figure, path.figures[figure], cell->figures[figure])) cell = &path;
  }
  return cells;
}

std::string matrix_heading(const StepPaths& step, PathFigure figure, const MatrixUnit& unit) {
  const bool has_short =
      std::ranges::any_of(step.paths, [&](const PathSample& path) { return path.falls_short[figure]; });
  const bool has_failed = std::ranges::any_of(step.paths, &PathSample::failed);
  const std::string label = step_label(step.step);
  return terminal_text(fmt::format("{} in {} from row to column{}{}{}", name_of(kPathFigures, figure), unit.name,
                                   label.empty() ? "" : " (" + label + ")", has_short ? "; * falls short" : "",
                                   has_failed ? "; X failed" : ""));
}

std::string matrix_text(const MeshResult& result, const RailStep& focus) {
  const ScanPaths scan = collect_paths(result, std::span(&focus, 1));
  const StepPaths& step = scan.steps.front();
  if (step.paths.empty()) return {};
  const PathFigure figure = step.figures.empty() ? PathFigure::kBandwidth : step.figures.front();
  const MatrixUnit unit = matrix_unit(figure, step.usual[figure]);
  const MatrixCells cells = matrix_cells(step, figure);
  // The last column of a cell is for its mark.
  const auto cell_text = [&](Rank from, Rank to) -> std::string {
    const auto cell = cells.find({from, to});
    if (cell == cells.end()) return from == to ? "" : ". ";
    const PathSample& path = *cell->second;
    if (path.failed) return "X ";
    return (std::isnan(path.figures[figure]) ? "." : unit.text(path.figures[figure])) +
           (path.falls_short[figure] ? '*' : ' ');
  };

  const std::vector<RankGroup> groups = rank_groups(result, focus.device);
  std::vector<TextTable::Column> columns = {{""}, {""}, {"rank", TextTable::kRight}};
  for (const RankGroup& group : groups) {
    if (groups.size() > 1) columns.push_back({"|"});
    for (const Rank rank : group.ranks) columns.push_back({fmt::format("{} ", rank), TextTable::kRight});
  }
  TextTable table(std::move(columns), 0, 1);
  const std::vector<std::string> labels = distinct_parts(scan.hosts);
  for (const RankGroup& senders : groups) {
    for (const Rank from : senders.ranks) {
      TextTable::Row row = {from == senders.ranks.front() ? terminal_text(senders.name) : "",
                            terminal_text(labels[from]), fmt::format("{}:", from)};
      for (const RankGroup& receivers : groups) {
        if (groups.size() > 1) row.emplace_back("|");
        for (const Rank to : receivers.ranks) row.push_back(cell_text(from, to));
      }
      table.add(std::move(row));
    }
  }
  return fmt::format("{}\n{}", matrix_heading(step, figure, unit), table.text());
}

}  // namespace
}  // namespace rackgauge::mesh

std::string rackgauge::draw_matrix(const MeshResult& result) {
  const bool is_drawn = result.overview && !result.overview->steps.empty() && result.ranks.size() >= 2 &&
                        result.ranks.size() <= mesh::kMostRanksInAMatrix;
  return is_drawn ? mesh::matrix_text(result, result.overview->steps.front()) : "";
}
