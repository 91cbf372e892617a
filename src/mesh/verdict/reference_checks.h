// Finds the faults that most paths share, and that would therefore pass for the fleet's baseline. Each check makes
// reference measurements of its own.
#pragma once

#include "mesh/verdict/verdicts.h"

namespace rackgauge::mesh {

// What, apart from the link, bounds a measurement's bandwidth.
struct LoadShape {
  unsigned depth = 16;
  bool offloaded = false;        // Adapters move the data, not CPUs.
  bool has_idle_latency = true;  // A result's p50 is from an idle link, and not from the load.
};

// The threads of each sender on one rail.
struct RailThreads {
  enum class Limit {
    kUnknown,
    kLink,  // More threads carried no more, though each had a CPU.
    kCpus,  // There were no CPUs for more.
  };

  unsigned count = 1;
  Limit limit = Limit::kUnknown;
};

class ReferenceChecks {
 public:
  ReferenceChecks(const Fleet& fleet, const ResultLog& results, OutlierDetector& detector, const Retests& retests)
      : fleet_(fleet), results_(results), detector_(detector), retests_(retests) {}

  // Packets are lost in bursts, so when many paths lose some, the best may only have been lucky. Their loss in new
  // measurements becomes the baseline.
  void check_loss_baselines();
  // Where the baseline falls short of a few paths in the scan and in every repeat, those paths become the baseline.
  void raise_baselines();
  // Where all pairs of a round contend alike, none falls short of the others. If the fastest is far faster by itself,
  // that becomes the baseline.
  void compare_with_lone_paths();
  // Every path of many-to-one ends at its target, so a slow target is compared with a path between two senders.
  void check_targets(Verdicts& verdicts) const;
  // Compares the baseline of each rail, or with `many_to_one` the senders' total, with the line rate, with what was
  // offered, and with the other rails. `threads` is by rail.
  void check_line_rates(const LoadShape& load, std::span<const RailThreads> threads, bool many_to_one,
                        Verdicts& verdicts) const;

 private:
  RetestPass measure(std::span<const Batch> batches) const {
    return retests_.measure(results_, batches, Purpose::kReference);
  }
  RetestPass measure_apart(std::vector<Path> paths) const;
  void compare_rails(std::set<uint8_t>& explained, Verdicts& verdicts) const;
  std::optional<Suspect> check_target(Path to_target, Path between_senders) const;
  SlowRail::Reason confirm_slowness(const PathResult& fastest, double least) const;

  const Fleet& fleet_;
  const ResultLog& results_;
  OutlierDetector& detector_;
  const Retests& retests_;
};

}  // namespace rackgauge::mesh
