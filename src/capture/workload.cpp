#include "capture/workload.h"

namespace rackgauge::capture {
namespace {

// A thread group has at most 1,024 threads, and stays on one engine.
constexpr double kMostWavesPerGroup = 32;
// An engine may be handed this many waves in a row before the next gets any.
constexpr uint32_t kMostWavesInARow = 16;

void keep_if_longer(Workload::Dispatch& longest, const rgp::Activity& dispatch) {
  const Nanos duration = dispatch.end - dispatch.start;
  if (duration > longest.duration_ns) longest = {dispatch.label(), dispatch.waves, duration};
}

}  // namespace

double wave_slots_per_engine(const RgpDevice& device) {
  return static_cast<double>(device.compute_units_per_engine) * device.simds_per_compute_unit * device.waves_per_simd;
}

void Workload::add(const rgp::Trace& trace) {
  engines = engines == 0 ? trace.engines.size() : std::min(engines, trace.engines.size());
  traced_ns += static_cast<double>(trace.end - trace.start);
  Nanos traced_until = trace.end;
  for (const rgp::EngineTrace& engine : trace.engines)
    traced_until = std::min(traced_until, engine.at(engine.segment().last_cycle));
  spans_.clear();
  for (const rgp::Activity& activity : trace.activities) {
    if (runs_waves(activity.id.kind)) add_dispatch(activity, trace.engines.size(), traced_until);
  }
  add_busy_time();
}

void Workload::add_dispatch(const rgp::Activity& dispatch, size_t traced_engines, Nanos traced_until) {
  const double own_groups = static_cast<double>(dispatch.groups[0]) * dispatch.groups[1] * dispatch.groups[2];
  if (dispatch.complete) groups += own_groups;
  if (dispatch.waves == 0) return;
  waves += dispatch.waves;
  spans_.emplace_back(dispatch.start, dispatch.end);
  const auto duration = static_cast<double>(dispatch.end - dispatch.start);
  const auto engine_count = static_cast<double>(traced_engines);
  dispatch_ns += duration;
  if (dispatch.waves < kLowOccupancy * slots_per_engine_ * engine_count) {
    small_ns += duration;
    keep_if_longer(longest_small, dispatch);
  }
  const double least_groups = std::max(own_groups, dispatch.waves / kMostWavesPerGroup);
  // An engine whose trace had ended may have run some of its waves.
  if (least_groups >= engine_count && dispatch.waves > kMostWavesInARow && dispatch.start <= traced_until)
    keep_if_longer(longest_wide, dispatch);
}

void Workload::add_busy_time() {
  if (spans_.empty()) return;
  if (!std::ranges::is_sorted(spans_)) std::ranges::sort(spans_);
  Nanos reached = spans_.front().first;
  for (const auto& [start, end] : spans_) {
    between_ns += static_cast<double>(std::max<Nanos>(start - reached, 0));
    busy_ns += static_cast<double>(std::max<Nanos>(end - std::max(start, reached), 0));
    reached = std::max(reached, end);
  }
}

}  // namespace rackgauge::capture
