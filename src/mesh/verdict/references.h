// Finds the faults that most paths share, and that would therefore pass for the fleet's norm. Each check makes
// reference measurements of its own.
#pragma once

#include "mesh/verdict/line_rate.h"
#include "mesh/verdict/verdicts.h"

namespace rackgauge::mesh {

class References {
 public:
  References(const Fleet& fleet, const Cells& cells, Yardstick& yardstick, const Retests& retests)
      : fleet_(fleet), cells_(cells), yardstick_(yardstick), retests_(retests) {}

  // Packets are lost in bursts, so when many paths lose some, the best may only have been lucky. Their loss in new
  // measurements becomes the norm.
  void check_loss_norms();
  // Where the norm falls short of a few paths in the scan and in every repeat, those paths become the norm.
  void raise_norms();
  // Every path of many-to-one ends at its target, so a slow target is compared with a path between two senders.
  void check_targets(Verdicts& verdicts) const;
  // Compares the norm of each rail, or with `many_to_one` the senders' total, with the ports' rate and with what
  // was offered.
  void check_line_rates(const LoadShape& load, bool many_to_one, Verdicts& verdicts) const;

 private:
  // The cells of one pass, by path and step.
  using Pass = std::map<std::pair<Path, uint16_t>, const Cell*>;

  Pass measure(std::span<const Batch> batches) const;
  Pass measure_apart(std::vector<Path> paths) const;
  std::optional<Suspect> check_target(Path to_target, Path between_senders) const;
  SlowRail::Kind confirm_slowness(const Cell& fastest, double least) const;

  const Fleet& fleet_;
  const Cells& cells_;
  Yardstick& yardstick_;
  const Retests& retests_;
};

}  // namespace rackgauge::mesh
