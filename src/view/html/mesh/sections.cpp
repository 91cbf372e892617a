// Which scans overlay, and which of their steps are drawn.
#include "base/host_list.h"
#include "view/html/mesh/shown_scan.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostRailSteps = 16;

bool share_a_host(const MeshResult& one, const MeshResult& other) {
  std::set<std::string_view> hosts;
  for (const mesh::RankFacts& rank : one.ranks) hosts.insert(short_host_name(rank.host));
  return std::ranges::any_of(other.ranks,
                             [&](const mesh::RankFacts& rank) { return hosts.contains(short_host_name(rank.host)); });
}

// Scans of different racks stay apart, and an overlay has no more scans than there are colours.
std::vector<ScanOverlay> overlays_of(std::span<const NamedScan> scans) {
  std::vector<ScanOverlay> overlays;
  for (const NamedScan& scan : scans) {
    auto overlay = std::ranges::find_if(overlays, [&](const ScanOverlay& each) {
      return each.scans.size() < kHues && share_a_host(each.scans.front().file->result, scan.result);
    });
    if (overlay == overlays.end()) overlay = overlays.emplace(overlay);
    overlay->scans.push_back({&scan});
    if (!scan.result.suspects.empty() || overlay->scans[overlay->lead].file->result.suspects.empty())
      overlay->lead = overlay->scans.size() - 1;
  }
  return overlays;
}

// The steps of all its scans, with the lead's first.
std::vector<mesh::StepKey> step_keys(const ScanOverlay& overlay) {
  std::vector<mesh::StepKey> keys;
  std::set<mesh::StepKey> seen;
  const auto add = [&](const ShownScan& scan) {
    for (const auto& [key, step] : mesh::keyed_steps(scan.file->result)) {
      if (seen.insert(key).second) keys.push_back(key);
    }
  };
  add(overlay.scans[overlay.lead]);
  std::ranges::for_each(overlay.scans, add);
  return keys;
}

// Reads the scans' paths. Returns the parts of each of `keys`.
std::vector<std::vector<ScanStep>> read_steps(ScanOverlay& overlay, std::span<const mesh::StepKey> keys) {
  std::vector<std::vector<ScanStep>> parts(keys.size());
  for (size_t number = 0; number < overlay.scans.size(); ++number) {
    ShownScan& scan = overlay.scans[number];
    std::vector<mesh::RailStep> steps;
    std::vector<size_t> places;
    for (const auto& [key, step] : mesh::keyed_steps(scan.file->result)) {
      const auto place = std::ranges::find(keys, key);
      if (place == keys.end()) continue;
      steps.push_back(step);
      places.push_back(place - keys.begin());
    }
    scan.paths = mesh::collect_paths(scan.file->result, steps);
    scan.numbers = overlay.hosts.add(scan.paths);
    for (size_t index = 0; index < steps.size(); ++index) {
      if (!scan.paths.steps[index].paths.empty()) parts[places[index]].push_back({number, &scan.paths.steps[index]});
    }
  }
  std::erase_if(parts, [](const std::vector<ScanStep>& step) { return step.empty(); });
  return parts;
}

Html maps_of(Page& page, ScanOverlay overlay) {
  const std::vector<mesh::StepKey> keys = step_keys(overlay);
  const std::vector<std::vector<ScanStep>> steps =
      read_steps(overlay, std::span(keys).first(std::min(keys.size(), kMostRailSteps)));
  overlay.labels = mesh::distinct_parts(overlay.whole_names());
  Html section = unmatched_hosts(overlay);
  section += fleet_changes(overlay, steps);
  std::map<std::string, HostAxis> axes;
  std::vector<View> views;
  for (const std::vector<ScanStep>& parts : steps) {
    const mesh::RailStep& step = parts.back().step->step;
    const auto [axis, is_new] = axes.try_emplace(step.device);
    if (is_new) axis->second = host_axis(overlay, step.device, page.new_id());
    views.push_back({page.new_id(), mesh::step_label(step), step_charts(overlay, parts, axis->second, views.empty())});
  }
  section += picker(views, 0);
  for (const auto& [device, axis] : axes) section += axis.data;
  if (keys.size() > kMostRailSteps)
    section += note(fmt::format("Of {} rails and steps, the {} most relevant are shown.", keys.size(), kMostRailSteps));
  return section;
}

}  // namespace

std::string ScanOverlay::host_name(uint32_t number) const {
  return is_single() ? host_and_rank(labels[number], number) : labels[number];
}

std::vector<std::string> ScanOverlay::whole_names() const {
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (uint32_t host = 0; host < hosts.size(); ++host)
    names.push_back(is_single() ? hosts.host(host) : hosts.name(host));
  return names;
}

void add_scans(Page& page, std::span<const NamedScan> scans) {
  for (const ScanOverlay& overlay : overlays_of(scans)) {
    std::vector<std::string> names;
    for (const ShownScan& scan : overlay.scans) {
      Verdict verdict = scan_verdict(*scan.file);
      if (!overlay.is_single()) verdict.colour = names.size();
      page.add(std::move(verdict));
      names.push_back(scan.file->name);
    }
    Html maps = maps_of(page, overlay);
    if (overlay.is_single()) {
      maps += scan_tables(overlay.scans.front().file->result);
      page.add("Mesh", names.front(), std::move(maps));
      continue;
    }
    page.add("Scans overlaid", joined(names), std::move(maps));
    for (const ShownScan& scan : overlay.scans) page.add("Mesh", scan.file->name, scan_tables(scan.file->result));
  }
}

}  // namespace rackgauge::html
