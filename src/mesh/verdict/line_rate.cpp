#include "mesh/verdict/line_rate.h"

#include <algorithm>

namespace rackgauge::mesh {
namespace {

constexpr double kShareOfLineRate = 0.5;
// A virtual interface's speed is a number that its driver makes up, and ranks on one host share their port.
constexpr double kShareOfNominalRate = 0.05;
constexpr double kShareOfOfferedRate = 0.5;
constexpr double kShareOfWindow = 0.25;
constexpr double kAssumedRoundTripS = 1e-3;

// What one thread manages at the least: about a tenth of what current CPUs and adapters do.
constexpr double kSoftwareBytesPerS = 250e6;
constexpr double kSoftwareOpsPerS = 20e3;
constexpr double kOffloadedOpsPerS = 500e3;

}  // namespace

uint64_t line_rate_of(const Path& path, const Fleet& fleet) {
  const Rail& rail = fleet.rails()[path.rail];
  return std::min(rail.ports[path.from].value_or(Port()).bits_per_s, rail.ports[path.to].value_or(Port()).bits_per_s);
}

double least_bandwidth(const Cell& cell, const Fleet& fleet, const LoadShape& load) {
  const Path& path = cell.path;
  const auto is_hardware = [&](Rank rank) { return fleet.rails()[path.rail].ports[rank].value_or(Port()).is_hardware; };
  const bool hardware = is_hardware(path.from) && is_hardware(path.to);
  // A software adapter such as Soft-RoCE works on the CPUs, at no speed that could be relied on.
  if (fleet.are_local(path.from, path.to) || (load.offloaded && !hardware)) return 0;

  const double size = cell.size;
  const double line = static_cast<double>(line_rate_of(path, fleet)) / 8 *
                      (hardware && !fleet.shares_cpus() ? kShareOfLineRate : kShareOfNominalRate);
  const double thread =
      load.offloaded ? size * kOffloadedOpsPerS : std::min(size * kSoftwareOpsPerS, kSoftwareBytesPerS);
  const double round_trip_s = load.has_idle_latency && !std::isnan(cell.p50) ? cell.p50 / 1e9 : kAssumedRoundTripS;
  const double window = kShareOfWindow * size * load.depth / round_trip_s;
  // fmin passes over the NaN of an unpaced load.
  return std::fmin(std::min(line, load.threads * std::min(thread, window)),
                   kShareOfOfferedRate * size * cell.target_ops_per_s);
}

}  // namespace rackgauge::mesh
