// Which hosts and steps of several scans are the same. A launcher numbers the ranks anew for each run.
#pragma once

#include <map>

#include "result/mesh/step_paths.h"

namespace rackgauge::mesh {

// Gives a number to each rank of any scan. Ranks match by their host's name, where a bare name matches the same with a
// domain, and several ranks on one host match in their order. The numbers of the first scan are its ranks.
class MatchedHosts {
 public:
  // Renumbers the paths of the scan, and returns the number of each rank.
  std::vector<uint32_t> add(ScanPaths& scan);

  size_t size() const { return hosts_.size(); }
  // Empty if the scan did not give it.
  const std::string& host(uint32_t number) const { return hosts_[number]; }
  // As RankNames has it, with the rank of the first scan that holds it.
  const std::string& name(uint32_t number) const { return names_[number]; }
  // Each of their hosts once, with ranges: "gpu[001-004]".
  std::string ranges(std::span<const uint32_t> numbers) const;

 private:
  std::vector<std::string> hosts_;
  std::vector<std::string> names_;
  std::map<std::string, std::vector<uint32_t>, std::less<>> numbers_;  // By host.
};

// What makes a step of one scan the same as one of another.
struct StepKey {
  auto operator<=>(const StepKey&) const = default;

  std::string device;
  uint64_t size_bytes = 0;
  std::optional<double> target_ops_per_s;
  bool peak = false;
  size_t repeat = 0;  // How many earlier steps of its scan have the same load.
};

// The steps of the overview, in its order.
std::vector<std::pair<StepKey, RailStep>> keyed_steps(const MeshResult& result);

}  // namespace rackgauge::mesh
