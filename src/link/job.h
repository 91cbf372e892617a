// `link`: a series of bench runs against one server, which together say whether a link is good.
#pragma once

#include "base/machine.h"
#include "base/observer.h"
#include "bench/plan.h"
#include "result/link/result.h"

namespace rackgauge::link {

struct LinkPlan {
  Plan ends;  // Only where the other end is, and the transport with its options.
  std::optional<double> expected_bytes_per_s;
};

void add_link_options(Options& options, LinkPlan& plan);
// Throws a usage error unless the plan can be run.
void complete_link_plan(LinkPlan& plan, const Options& options);

// The observer hears result_grew() after each run. A failure or an interruption does not throw: it is in the result,
// beside what had been measured.
void run_link(const Machine& machine, const LinkPlan& plan, LinkResult& result, Observer& observer);

}  // namespace rackgauge::link
