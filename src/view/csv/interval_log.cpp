#include "view/csv/interval_log.h"

#include <fmt/chrono.h>

#include "stats/hdr_encoding.h"

namespace rackgauge {

IntervalLog::IntervalLog(Nanos start_unix)
    : base_(start_unix - start_unix % kMillisecond),
      text_(fmt::format("#[Histogram log format version 1.3]\n"
                        "#[StartTime: {0:.3f} (seconds since epoch), {1:%a %b %d %H:%M:%S UTC %Y}]\n"
                        "#[BaseTime: {0:.3f} (seconds since epoch)]\n"
                        "\"StartTimestamp\",\"Interval_Length\",\"Interval_Max\",\"Interval_Compressed_Histogram\"\n",
                        to_seconds(base_), fmt::gmtime(base_ / kSecond))) {}

void IntervalLog::add_step(size_t number, const StepResult& step, std::span<const Interval> intervals) {
  const std::optional<double> target = step.target_ops_per_s();
  text_ += fmt::format("#[Step {}: {} bytes, {}]\n", number, step.request.size,
                       target ? fmt::format("{} ops/s", *target) : "unpaced");
  for (const Interval& interval : intervals) {
    // The column is in milliseconds, as Java's writer has it.
    const double max = interval.response.empty() ? 0 : static_cast<double>(interval.response.max()) / kMillisecond;
    text_ += fmt::format("{:.3f},{:.3f},{:.3f},{}\n", to_seconds(step.start_unix - base_ + interval.start),
                         to_seconds(interval.length), max, encode_hdr(interval.response));
  }
}

}  // namespace rackgauge
