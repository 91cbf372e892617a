// What the files of this directory share.
#pragma once

#include "result/mesh/matching.h"
#include "view/html/plot.h"
#include "view/html/sections.h"
#include "view/mesh_words.h"

namespace rackgauge::html {

struct ShownScan {
  const NamedScan* file = nullptr;
  std::vector<uint32_t> numbers;  // Of each rank, in the overlay's `hosts`.
  mesh::ScanPaths paths;          // Of those of the overlay's steps that it has.
};

// The scans that share their maps' hosts and colours. It may be a single one.
struct ScanOverlay {
  bool is_single() const { return scans.size() == 1; }
  // By host.
  std::vector<std::string> whole_names() const;
  // Its label, with the rank unless there are several scans to disagree on that.
  std::string host_name(uint32_t number) const;

  std::vector<ShownScan> scans;
  size_t lead = 0;  // The scan whose focus and groups the maps follow.
  mesh::MatchedHosts hosts;
  std::vector<std::string> labels;  // By host: the part of its name that differs.
};

// One scan's part of a step.
struct ScanStep {
  size_t scan = 0;
  const mesh::StepPaths* step = nullptr;
};

// The rows and columns of one rail's maps. They are in the page once, since they can be larger than a map.
struct HostAxis {
  std::string id;
  std::vector<size_t> places;  // By host.
  Html data;
};

HostAxis host_axis(const ScanOverlay& overlay, const std::string& device, const std::string& id);

// What a map's colours mean.
struct HeatScale {
  std::string_view unit;
  double usual = 0;
  double limit = 0;  // NaN if nothing is held to one.
  std::string usual_name;
  bool marks_by_limit = false;  // A path beyond the limit is red whatever its own scan made of it.
};

struct HeatMap {
  std::string title;
  mesh::PathFigure figure = mesh::PathFigure::kBandwidth;
  HeatScale scale;
  std::span<const mesh::PathSample> paths;
  std::vector<uint32_t> suspects;
};

Html draw(const HeatMap& map, const HostAxis& axis);

// "Bandwidth", "p50".
std::string figure_title(mesh::PathFigure figure);

// The maps, plots and tables of one step.
Html step_charts(const ScanOverlay& overlay, std::span<const ScanStep> parts, const HostAxis& axis, bool is_focus);

// These set each scan against the first of `parts`. They give only the change, which `compare` judges.
Html fleet_changes(const ScanOverlay& overlay, std::span<const std::vector<ScanStep>> steps);
Html change_map(const ScanOverlay& overlay, ScanStep before, ScanStep after, mesh::PathFigure figure,
                const HostAxis& axis);
Html host_changes(const ScanOverlay& overlay, ScanStep before, ScanStep after, mesh::PathFigure figure);
Html unmatched_hosts(const ScanOverlay& overlay);

Verdict scan_verdict(const NamedScan& scan);

// All that is not a chart: the rails, failed pairs, node checks and machines.
Html scan_tables(const MeshResult& result);

// "node5 (rank 5)", or "rank 5".
std::string host_and_rank(std::string_view host, size_t rank);
// "gpu[001-004]".
std::string ranges_text(const MeshResult& result, std::span<const mesh::Rank> ranks);

}  // namespace rackgauge::html
