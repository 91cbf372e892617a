#include "mesh/job/limits.h"

#include "bench/search/knee.h"

namespace rackgauge::mesh {
namespace {

// The highest rate that was carried without a backlog, or else the lowest that was tried.
size_t knee_among(std::span<const MeasuredStep> steps) {
  std::vector<StepResult> loads;
  size_t lightest = steps.size() - 1;
  for (const MeasuredStep& step : steps) {
    if (step.load.request.rate && step.load.request.rate < steps[lightest].load.request.rate) lightest = loads.size();
    loads.push_back(step.load);
  }
  return find_bend(loads).last_flat.value_or(lightest);
}

}  // namespace

std::vector<std::string> missed_limits(std::span<const Requirement> limits, std::span<const MeasuredStep> steps,
                                       bool is_automatic_sweep) {
  std::vector<std::string> notes(steps.size());
  if (limits.empty() || steps.empty()) return notes;
  const size_t knee = is_automatic_sweep ? knee_among(steps) : 0;
  for (const Requirement& limit : limits) {
    const bool is_of_the_peak = !limit.needs_latency();
    for (size_t index = 0; index < steps.size(); ++index) {
      const MeasuredStep& step = steps[index];
      const bool answers = is_of_the_peak ? step.load.request.role == StepRole::kPeak : index == knee;
      if ((is_automatic_sweep && !answers) || !notes[index].empty()) continue;
      if (!limit.met_by(limit.needs_latency() && step.probe ? *step.probe : step.load))
        notes[index] = "misses " + limit.text();
    }
  }
  return notes;
}

}  // namespace rackgauge::mesh
