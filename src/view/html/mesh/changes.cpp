// How scans that overlay differ from the first.
#include "result/compare.h"
#include "view/html/mesh/shown_scan.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostChangedHosts = 10;

std::string change_between(double before, double after) {
  return before > 0 && std::isfinite(after) ? compare::format_change(after / before - 1) : "";
}

Html keyed_scan(const ScanOverlay& overlay, size_t scan) {
  return markup("{}{}", key(scan), overlay.scans[scan].file->name);
}

}  // namespace

Html unmatched_hosts(const ScanOverlay& overlay) {
  Facts facts;
  for (const ShownScan& scan : overlay.scans) {
    std::vector<bool> has(overlay.hosts.size());
    for (const uint32_t host : scan.numbers) has[host] = true;
    std::vector<uint32_t> lacking;
    for (uint32_t host = 0; host < has.size(); ++host) {
      if (!has[host]) lacking.push_back(host);
    }
    facts.emplace_back("Not in " + scan.file->name, overlay.hosts.ranges(lacking));
  }
  return list_of(facts);
}

Html fleet_changes(const ScanOverlay& overlay, std::span<const std::vector<ScanStep>> steps) {
  if (overlay.is_single()) return {};
  std::vector<std::string> headings = {"Rail and step", "Scan"};
  for (const auto& [name, figure] : mesh::kPathFigures)
    headings.insert(headings.end(), {'>' + figure_title(figure), ">Change"});
  Table table(std::move(headings));
  for (const std::vector<ScanStep>& parts : steps) {
    for (const ScanStep& part : parts) {
      const bool is_first = &part == &parts.front();
      std::vector<Html> row = {is_first ? mesh::step_label(part.step->step) : "", keyed_scan(overlay, part.scan)};
      for (const auto& [name, figure] : mesh::kPathFigures) {
        const bool is_shown = std::ranges::count(part.step->figures, figure) > 0;
        const double usual = is_shown ? part.step->usual[figure] : mesh::kUnmeasured;
        row.emplace_back(mesh::figure_text(figure, usual));
        row.emplace_back(is_first ? "" : change_between(parts.front().step->usual[figure], usual));
      }
      table.add(std::move(row));
    }
  }
  Html all = table.html();
  all += note("Changes are from the first scan. 'rackgauge compare' judges whether they are more than noise.");
  return titled("The rack's baseline", all);
}

Html change_map(const ScanOverlay& overlay, ScanStep before, ScanStep after, mesh::PathFigure figure,
                const HostAxis& axis) {
  // Most paths lose nothing, so losses have no ratio.
  if (figure == mesh::PathFigure::kLoss) return {};
  std::vector<std::pair<std::pair<uint32_t, uint32_t>, float>> old_values;
  for (const mesh::PathSample& path : before.step->paths) {
    if (path.figures[figure] > 0) old_values.push_back({{path.from, path.to}, path.figures[figure]});
  }
  std::ranges::sort(old_values);
  const mesh::Tolerance tolerance =
      overlay.scans[after.scan].file->result.plan.tolerance.value_or(mesh::kPlainTolerance);
  std::vector<mesh::PathSample> ratios;
  for (mesh::PathSample path : after.step->paths) {
    const auto old = std::ranges::lower_bound(old_values, std::pair(std::pair(path.from, path.to), 0.0F));
    if (old == old_values.end() || old->first != std::pair(path.from, path.to)) continue;
    path.falls_short[figure] =
        mesh::is_worse(figure, path.figures[figure], mesh::shortfall_limit(tolerance, figure, old->second));
    path.figures[figure] /= old->second;
    ratios.push_back(path);
  }
  const double usual = before.step->usual[figure];
  const std::string title = fmt::format("{} of {}, divided by that of {}", figure_title(figure),
                                        overlay.scans[after.scan].file->name, overlay.scans[before.scan].file->name);
  return draw({title, figure, {"x", 1, mesh::shortfall_limit(tolerance, figure, usual) / usual, "as before"}, ratios},
              axis);
}

Html host_changes(const ScanOverlay& overlay, ScanStep before, ScanStep after, mesh::PathFigure figure) {
  struct HostChange {
    double harm;
    uint32_t host;
    bool sends;
    double before;
    double after;
  };
  std::vector<HostChange> changes;
  for (const bool sends : {true, false}) {
    const std::vector<double> from = mesh::medians_by_rank(*before.step, figure, overlay.hosts.size(), sends);
    const std::vector<double> to = mesh::medians_by_rank(*after.step, figure, overlay.hosts.size(), sends);
    for (uint32_t host = 0; host < from.size(); ++host) {
      if (!mesh::is_worse(figure, to[host], from[host])) continue;
      const double harm = figure == mesh::PathFigure::kLoss
                              ? to[host] - from[host]
                              : std::max(to[host], from[host]) / std::min(to[host], from[host]);
      changes.push_back({harm, host, sends, from[host], to[host]});
    }
  }
  std::ranges::stable_sort(changes, std::greater(), &HostChange::harm);
  Table table({"Host", "When it", ">Before", ">After", ">Change"});
  for (const HostChange& change : std::span(changes).first(std::min(changes.size(), kMostChangedHosts))) {
    table.add({overlay.host_name(change.host), change.sends ? "sends" : "receives",
               mesh::figure_text(figure, change.before), mesh::figure_text(figure, change.after),
               change_between(change.before, change.after)});
  }
  return titled("Hosts that worsened most in " + overlay.scans[after.scan].file->name, table.html());
}

}  // namespace rackgauge::html
