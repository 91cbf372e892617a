// Which runs `link` makes, in what order and for how long. docs/reference/link.md describes them.
#pragma once

#include "link/loads.h"
#include "result/link/result.h"

namespace rackgauge::link {

struct RunRequest {
  LinkStage stage = LinkStage::kSizing;
  RunEnd from = RunEnd::kClient;
  Load load;
  Nanos warmup = 0;
  Nanos duration = 0;  // Of each step.
  // The CPU time of workers that sleep shows whether they were the limit, and busy programs hardly delay them.
  bool workers_spin = false;
};

// The stages see a link only through this.
class LinkRig {
 public:
  virtual ~LinkRig() = default;

  // Adds a run to the result. It is cut short once elapsed() is over `cut_off`. Throws if it fails,
  // unless it timed out on a link that is known to lose packets.
  virtual void run(const RunRequest& request, Nanos cut_off) = 0;
  // Fills in the result's path, after the first run. Returns the largest message that the transport carries.
  virtual uint64_t survey(Nanos cut_off) = 0;
  // Since the command began to measure.
  virtual Nanos elapsed() const = 0;
};

// The rig adds to `result`, which this only reads.
void measure_link(LinkRig& rig, const LinkResult& result);

}  // namespace rackgauge::link
