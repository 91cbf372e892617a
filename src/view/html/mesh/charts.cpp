// For each figure of a step: the heat maps, the plot by rank and the worst pairs.
#include "view/html/mesh/shown_scan.h"

namespace rackgauge::html {
namespace {

using mesh::PathFigure;

constexpr size_t kWorstPairs = 10;
constexpr size_t kMostHostsWithAllMaps = 32;
constexpr size_t kMostHostsWithNotes = 256;

constexpr mesh::ByFigure<std::string_view> kUnitOfFigure = {{"B/s in bits", "ns", "ns", "share"}};

// Scans that overlay are all held to the best of their fleets, so that one colour is one figure.
HeatScale common_scale(const ScanOverlay& overlay, std::span<const ScanStep> parts, PathFigure figure) {
  const ScanStep* best = &parts.front();
  for (const ScanStep& part : parts) {
    const double usual = best->step->usual[figure];
    if (std::isnan(usual) || mesh::is_worse(figure, usual, part.step->usual[figure])) best = &part;
  }
  const bool is_shared = parts.size() > 1;
  const bool is_stored = overlay.scans[best->scan].file->result.fleet_figures(best->step->step) != nullptr;
  // Only a scan's own rule knows whether a loss was of enough packets to count.
  return {kUnitOfFigure[figure], best->step->usual[figure], best->step->limit[figure],
          is_shared   ? "best baseline"
          : is_stored ? "baseline"
                      : "best sixth",
          is_shared && figure != PathFigure::kLoss};
}

std::vector<uint32_t> suspect_nodes(const ScanOverlay& overlay, ScanStep part) {
  const ShownScan& scan = overlay.scans[part.scan];
  std::vector<uint32_t> nodes;
  for (const mesh::Suspect& suspect : scan.file->result.suspects) {
    if (!suspect.is_node() || !mesh::is_on_rail(suspect, part.step->step.device)) continue;
    for (const mesh::Rank rank : suspect.ranks) nodes.push_back(scan.numbers[rank]);
  }
  return nodes;
}

Line line_by_rank(const ScanOverlay& overlay, Line line, std::span<const double> values, PathFigure figure) {
  for (uint32_t host = 0; host < values.size(); ++host) {
    if (std::isnan(values[host])) continue;
    line.points.push_back({.x = static_cast<double>(host),
                           .y = values[host] * (figure == PathFigure::kLoss ? 100 : 1),
                           .note = values.size() <= kMostHostsWithNotes ? overlay.hosts.host(host) : ""});
  }
  return line;
}

// A slow node stands out here even where its few pairs are lost in a large map.
Plot plot_by_rank(const ScanOverlay& overlay, std::span<const ScanStep> parts, PathFigure figure) {
  const size_t hosts = overlay.hosts.size();
  const bool is_time = kUnitOfFigure[figure] == "ns";
  const std::string title = figure_title(figure);
  Plot plot{.title = fmt::format("{} of each rank: the median of its pairs{}", title,
                                 overlay.is_single() ? "" : ", in its worse direction"),
            .x = {overlay.is_single() ? "Node" : "Node of " + overlay.scans.front().file->name, "rank", false,
                  static_cast<double>(hosts - 1)},
            .y = {title, figure == PathFigure::kLoss ? "%" : std::string(kUnitOfFigure[figure]), is_time},
            .size = "medium"};
  bool has_lost = false;
  for (const ScanStep& part : parts) {
    has_lost |= is_time && std::ranges::any_of(part.step->paths, [&](const mesh::PathSample& path) {
                  return path.figures[figure] >= mesh::kLostTime;
                });
    std::vector<double> sent = mesh::medians_by_rank(*part.step, figure, hosts, true);
    const std::vector<double> received = mesh::medians_by_rank(*part.step, figure, hosts, false);
    if (overlay.is_single()) {
      plot.lines = {line_by_rank(overlay, {"sending", 0, "points"}, sent, figure),
                    line_by_rank(overlay, {"receiving", 1, "points"}, received, figure)};
      continue;
    }
    for (size_t host = 0; host < hosts; ++host) {
      if (std::isnan(sent[host]) || mesh::is_worse(figure, received[host], sent[host])) sent[host] = received[host];
    }
    plot.lines.push_back(
        line_by_rank(overlay, {overlay.scans[part.scan].file->name, part.scan, "points"}, sent, figure));
  }
  if (has_lost) plot.title += ", with lost operations drawn as one hour";
  if (const std::vector<uint32_t> suspects = suspect_nodes(overlay, parts.back()); suspects.size() <= kHues) {
    for (const uint32_t host : suspects)
      plot.rules.push_back({.label = overlay.host_name(host), .x = static_cast<double>(host)});
  }
  return plot;
}

Html worst_pairs(const ScanOverlay& overlay, const mesh::StepPaths& step, PathFigure figure) {
  std::vector<std::pair<float, const mesh::PathSample*>> measured;
  for (const mesh::PathSample& path : step.paths) {
    const float value = path.figures[figure];
    if (!std::isnan(value)) measured.emplace_back(figure == PathFigure::kBandwidth ? value : -value, &path);
  }
  const size_t shown = std::min(measured.size(), kWorstPairs);
  std::partial_sort(measured.begin(), measured.begin() + shown, measured.end());
  Table table({"From", "To", '>' + figure_title(figure), ""});
  for (const auto& [order, path] : std::span(measured).first(shown)) {
    Html tags = path->falls_short[figure] ? tag(Tone::kBad, "falls short") : Html();
    if (path->retest) tags += tag(Tone::kPlain, "retest");
    table.add({overlay.host_name(path->from), overlay.host_name(path->to),
               mesh::figure_text(figure, path->figures[figure]), tags});
  }
  return titled("Worst pairs", table.html());
}

Html figure_charts(const ScanOverlay& overlay, std::span<const ScanStep> parts, const HostAxis& axis,
                   PathFigure figure) {
  const HeatScale scale = common_scale(overlay, parts, figure);
  std::vector<Html> cells;
  for (const ScanStep& part : parts) {
    const std::string of = overlay.is_single() ? "" : " of " + overlay.scans[part.scan].file->name;
    cells.push_back(
        draw({figure_title(figure) + of, figure, scale, part.step->paths, suspect_nodes(overlay, part)}, axis));
  }
  Html beside = draw(plot_by_rank(overlay, parts, figure));
  if (parts.size() == 1) beside += worst_pairs(overlay, *parts.front().step, figure);
  for (const ScanStep& part : parts.subspan(1)) {
    cells.push_back(change_map(overlay, parts.front(), part, figure, axis));
    beside += host_changes(overlay, parts.front(), part, figure);
  }
  cells.push_back(std::move(beside));
  return columns(cells);
}

}  // namespace

std::string figure_title(PathFigure figure) {
  return mesh::ByFigure<const char*>{{"Bandwidth", "p50", "p99", "Loss"}}[figure];
}

Html step_charts(const ScanOverlay& overlay, std::span<const ScanStep> parts, const HostAxis& axis, bool is_focus) {
  const auto lead = std::ranges::find(parts, overlay.lead, &ScanStep::scan);
  std::vector<PathFigure> figures = (lead == parts.end() ? parts.back() : *lead).step->figures;
  mesh::ByFigure<bool> has_shortfall;
  for (const ScanStep& part : parts) {
    for (const PathFigure figure : part.step->figures) {
      if (std::ranges::count(figures, figure) == 0) figures.push_back(figure);
      for (const mesh::PathSample& path : part.step->paths) has_shortfall[figure] |= path.falls_short[figure];
    }
  }
  // Paths that all failed still get a map.
  if (figures.empty()) figures = {PathFigure::kBandwidth};
  // A large rack's maps are most of its page, so its other steps have only those that tell something.
  const bool has_all = is_focus || overlay.hosts.size() <= kMostHostsWithAllMaps;
  Html charts;
  for (const PathFigure figure : figures) {
    if (has_all || figure == figures.front() || has_shortfall[figure])
      charts += figure_charts(overlay, parts, axis, figure);
  }
  return charts;
}

}  // namespace rackgauge::html
