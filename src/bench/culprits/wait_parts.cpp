#include "bench/culprits/wait_parts.h"

#include <algorithm>
#include <cmath>

namespace rackgauge {
namespace {

void add_switched_parts(const Occupation& occupation, Nanos start, Nanos end, std::vector<WaitPart>& parts) {
  start = std::max(start, occupation.start);
  end = std::min(end, occupation.end);
  const double scale = to_seconds(end - start) / to_seconds(occupation.length());
  for (const auto& [occupant, time] : occupation.parts) {
    const Nanos until = std::min<Nanos>(start + std::llround(scale * static_cast<double>(time)), end);
    if (until > start) parts.push_back({{std::exchange(start, until), until, occupant}});
  }
}

void add_sampled_part(const Occupation& run, Nanos period, Nanos start, Nanos end, std::vector<WaitPart>& parts) {
  // The samples of a run are evenly spaced from its start to its last nanosecond.
  const Nanos steps = (run.length() + period / 2) / period;
  const Nanos spacing = steps > 0 ? (run.length() - 1) / steps : period;
  const Nanos first = std::max<Nanos>(start - run.start + spacing - 1, 0) / spacing;
  const Nanos last = std::min((end - 1 - run.start) / spacing, steps);
  if (first > last) return;
  const Nanos first_time = run.start + first * spacing;
  Nanos from = std::max(start, first_time - period);
  // Two occupants' parts meet halfway between their samples.
  if (!parts.empty() && parts.back().end > from)
    from = parts.back().end = std::clamp(first_time - period / 2, parts.back().start, parts.back().end);
  parts.push_back(
      {{from, std::min(end, run.start + last * spacing + period), run.parts[0].occupant}, last - first + 1});
}

}  // namespace

std::vector<WaitPart> parts_of_wait(const Occupancy& occupancy, Nanos start, Nanos end) {
  std::vector<WaitPart> parts;
  const std::vector<Occupation>& all = occupancy.occupations;
  for (auto each = std::ranges::upper_bound(all, start, {}, &Occupation::end);
       start < end && each != all.end() && each->start < end; ++each) {
    if (occupancy.sample_period > 0) {
      add_sampled_part(*each, occupancy.sample_period, start, end, parts);
    } else {
      add_switched_parts(*each, start, end, parts);
    }
  }
  return parts;
}

}  // namespace rackgauge
