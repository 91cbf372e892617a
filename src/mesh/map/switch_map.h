// The map of a fabric that --topology gives: which hosts are on which switches. docs/reference/mesh-switches.md has the
// formats.
#pragma once

#include "result/mesh/inventory.h"

namespace rackgauge::mesh {

// A switch as the file has it.
struct MappedSwitch {
  std::string name;
  std::string device;  // The rail, if the file gives one.
  std::vector<std::string> hosts;
  std::vector<size_t> children;  // Into the same list. They form no loop.
};

using SwitchMap = std::vector<MappedSwitch>;

inline constexpr size_t kMostMappedSwitches = 65'536;
// A host counts once for each switch that lists it, and in a job once more for each switch above that.
inline constexpr size_t kMostMappedPorts = 4'194'304;

// Expands a list of a map's file, and adds its names to the file's `total`. Throws a usage error beyond the limits.
std::vector<std::string> expand_mapped_list(std::string_view list, size_t& total);

// These throw usage errors that name the line.
SwitchMap parse_topology_conf(std::string_view text);
SwitchMap parse_switch_table(std::string_view text);
// Either of the two.
SwitchMap parse_switch_map(std::string_view text);

// The switches that have any of the `hosts`, which are by rank, below them; those that list hosts come first. Names
// match in any case, and without their domains unless that would make two of `hosts` alike. Throws a usage error if
// the map has none of them.
std::vector<Switch> place_on_switches(const SwitchMap& map, std::span<const std::string> hosts,
                                      std::span<const std::string> rails);

}  // namespace rackgauge::mesh
