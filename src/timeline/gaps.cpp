#include "result/agent.h"
#include "timeline/timeline.h"

namespace rackgauge::timeline {
namespace {

constexpr Nanos kShortestClosedGap = 10 * kMinute;

struct PlacedDomain {
  Nanos first;
  Nanos last;
  size_t index;
};

}  // namespace

Nanos close_gaps(std::span<const ClockDomain> domains, Alignment& alignment) {
  std::vector<PlacedDomain> placed;
  for (size_t index = 0; index < domains.size(); ++index) {
    const Nanos shift = alignment.placements[index].shift;
    if (!domains[index].is_empty())
      placed.push_back(
          {saturating_add(domains[index].first, shift), saturating_add(domains[index].last, shift), index});
  }
  std::ranges::sort(placed, {}, &PlacedDomain::first);

  std::vector<Nanos> gaps_before;
  Nanos covered = 0;
  Nanos end = placed.empty() ? 0 : placed.front().first;
  for (const PlacedDomain& domain : placed) {
    gaps_before.push_back(std::max<Nanos>(domain.first - end, 0));
    covered = saturating_add(covered, std::max<Nanos>(domain.last - std::max(end, domain.first), 0));
    end = std::max(end, domain.last);
  }

  const auto is_recording = [&](const PlacedDomain& domain) {
    return domains[domain.index].kind == AgentSample::kName;
  };
  const Nanos left_open = std::clamp(covered / 10, kSecond, kShortestClosedGap / 2);
  Nanos closed = 0;
  for (auto domain = placed.begin(); domain != placed.end(); ++domain) {
    const Nanos gap = gaps_before[domain - placed.begin()];
    if (gap >= kShortestClosedGap && gap > covered && std::any_of(placed.begin(), domain, is_recording) &&
        std::any_of(domain, placed.end(), is_recording)) {
      closed = saturating_add(closed, gap - left_open);
    }
    if (closed == 0) continue;
    Placement& placement = alignment.placements[domain->index];
    placement.shift = saturating_add(placement.shift, -closed);
    placement.is_moved = true;
    placement.explanation += fmt::format("; then moved {} earlier, to close a gap", format_long_time(closed));
    alignment.clock = TimelineClock::kOwn;
  }
  return closed;
}

}  // namespace rackgauge::timeline
