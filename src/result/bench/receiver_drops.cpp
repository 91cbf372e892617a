#include "base/units.h"
#include "result/bench/analysis.h"

namespace rackgauge {

void add_receiver_drops(BenchResult& run) {
  uint64_t dropped = 0;
  uint64_t late = 0;
  for (size_t index = 0; index < run.started_steps(); ++index) {
    dropped += run.started_step(index).receiver_dropped_ops.value_or(0);
    late += run.started_step(index).late_ops.value_or(0);
  }
  if (dropped > 0) {
    run.add(
        {"receiver-drops", Severity::kWarning,
         fmt::format("{} crossed the link and found the receiver's socket buffer full", counted(dropped, "datagram")),
         "lower --depth, or raise --receive-buffer and the sysctl net.core.rmem_max on both hosts", host_names(run)});
  }
  if (late > 0) {
    run.add({"late-datagrams", Severity::kWarning,
             fmt::format("{} had already been counted as lost when the answer came", counted(late, "datagram")),
             "look for a paused end or a far slower path, or raise --loss-timeout", host_names(run)});
  }
}

}  // namespace rackgauge
