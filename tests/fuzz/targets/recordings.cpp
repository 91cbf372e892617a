// A compressed recording that an agent finds at its start, and the times that choose among samples.
#include "agent/outputs/recording_repair.h"
#include "base/recording_format.h"
#include "base/time_range.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"

namespace rackgauge::fuzz {

void packed_recording(std::string_view input) {
  time_of_line(input);
  const agent::Repair repair = agent::plan_repair(input);
  if (repair.need != agent::Repair::Need::kCut) return;
  require(repair.whole_bytes <= input.size(), "a cut is within the file");
}

// The parts are --from and --to.
void time_range(std::string_view input) {
  const std::vector<std::string_view> parts = parts_of(input);
  if (parts.empty()) return;
  accepts([&] {
    const TypedTime from = TypedTime::parse(parts.front());
    const TypedTime to = TypedTime::parse(parts.back());
    for (const TimeRange& range : {TimeRange{from}, TimeRange{{}, to, kHour}, TimeRange{from, to}}) {
      const TimeSpan span = range.resolve({kDay, 20'000 * kDay});
      require(!span.is_empty() && !span.text().empty(), "a range that is accepted has a time in it");
    }
  });
}

}  // namespace rackgauge::fuzz
