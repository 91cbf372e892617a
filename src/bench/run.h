#pragma once

#include <functional>

#include "base/machine.h"
#include "base/observer.h"
#include "bench/plan.h"
#include "result/bench/result.h"

namespace rackgauge {

// The text that a drop-in server shows about a step that has just finished.
using NoteForPeer = std::function<std::string(const StepResult&)>;

// Carries out the plan, and analyses the result. The observer hears result_grew() once the ends are connected, and
// after each step. A failure or an interruption does not throw: it is in the result, beside the steps that had
// finished.
void run_bench(const Machine& machine, const Plan& plan, BenchResult& result, Observer& observer,
               const NoteForPeer& note_for_peer = {});

// The plan as a result keeps it.
PlanRecord record_plan(const Plan& plan);

}  // namespace rackgauge
