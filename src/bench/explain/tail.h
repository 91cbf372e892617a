// Tail attribution: divides the time that a step's slowest operations took beyond the median among four causes.
// docs/reference/explaining.md gives the rules for users.
//
// The evidence, for each worker that offered load:
//   a gap       a span in which its loop, or that of the worker that answered it, did not run;
//   a silence   a span in which it waited for a completion and got none;
//   a sample    of its operations, in which slow ones are likelier, each weighted by how many it stands for.
//
// A StallTimeline puts each moment of the worker's window in one state:
//   client, server   A gap at that end. Two kinds of gap cost nothing and are left out: the part in which the link
//                    still had queued work (QueuedWork), and all but the longest within a hold. A hold is a silence
//                    through which both ends ran for so long that the link must have been holding a message.
//   link             A silence, beyond the usual wait for a completion, that no gap covers.
//   running          Everything else.
//
// A sampled operation at or above the p99 is then charged, in this order and until its delay is explained, with the
// stalls that it sat through, with those since its worker was last on time (whose backlog it inherited), and last with
// `load` if it was queued behind other operations, or else `link`. One that took about the usual time through far
// more gaps than its delay is charged with none of them.
//
// Invariants:
//   - No moment has two causes, so no time is blamed twice on one operation.
//   - An operation's parts add up to its response time less the median, and the step's shares add up to 1.
//   - A stall whose backlog has been worked off is never blamed for a later operation.
//   - An end is blamed only for gaps that were seen. A server that cannot be observed has no share, not a share of 0.
#pragma once

#include "bench/culprits/step_culprits.h"
#include "load/measurement.h"
#include "result/bench/step.h"

namespace rackgauge {

// `answering` has the gaps of the worker that answered each of `workers`, if there are any, and is none if the server
// was not observed. All times count from the start of the window. None if no operation took longer than the median.
std::optional<Tail> attribute_tail(const StepHistograms& step, std::span<const WorkerMeasurement> workers,
                                   const std::optional<std::vector<Gaps>>& answering, const StepCulprits& culprits = {},
                                   Nanos window = 0);

}  // namespace rackgauge
