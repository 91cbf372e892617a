// The stages of analyse(), which complete_saved() runs singly for what a file lacks.
#pragma once

#include "result/bench/result.h"

namespace rackgauge {

// Holds the run against its --require and --slo, and names what went wrong in it. Sets the Judgement, `outcome_reason`
// and `explained_step`, and `missed` unless the result lists its misses already.
void judge_run(BenchResult& run);

// Adds a finding for each cause: loss, a busy host, a CPU quota, a stall, or too much load. `judged_steps` are those
// that the run's conclusions rest on.
void add_causes(BenchResult& run, std::span<const size_t> judged_steps);

// Adds a finding for each way in which datagrams that the link delivered were lost all the same.
void add_receiver_drops(BenchResult& run);

// Sets the steps' `remarks`, and `explanations`.
void explain_steps(BenchResult& run);

// Adds an explanation if the run was between two hosts, and its bandwidth could be taken for the link's.
void explain_latency_test(BenchResult& run);

// Sets the steps' `is_typical`, and `focus`.
void choose_focus(BenchResult& run);

// The `peak` of a curve. It reads the steps' `is_typical`.
std::optional<CurveMarker> find_peak(const BenchResult& run, const Curve& curve);

// Sets `counter_info`. `of_counts` is the direction of every counter that is not a metric.
void describe_counters(BenchResult& run, Better of_counts);

// The names of the hosts at both ends, each once.
std::vector<std::string> host_names(const BenchResult& run);

// For Miss::message.
std::string describe_miss(const BenchResult& run, const Miss& miss);

}  // namespace rackgauge
