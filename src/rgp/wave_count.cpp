#include "rgp/wave_count.h"

#include <cmath>

namespace rackgauge::rgp {
namespace {

// In doubles, since three dimensions of 32 bits can overflow any integer.
struct WaveRange {
  double least;
  double nominal;  // If every group is whole.
  double most;
};

double waves_per_group(const GroupShape& shape) {
  const auto [x, y, z] = shape.threads;
  const uint64_t waves = (uint64_t{x} * y * z + shape.wave_size - 1) / shape.wave_size;
  return static_cast<double>(waves);
}

// Where groups may be partial, drivers round their number up (Mesa) or down (CLR). A dimension of 0 may be an empty
// dispatch, or one that CLR does not use in a stream whose API is unknown.
WaveRange implied_waves(const std::array<uint32_t, 3>& groups, const GroupShape& shape) {
  const double per_group = waves_per_group(shape);
  WaveRange range{per_group, per_group, per_group};
  for (size_t axis = 0; axis < groups.size(); ++axis) {
    const double count = std::max(groups[axis], 1U);
    const double slack = shape.may_be_partial && shape.threads[axis] > 1 ? 1 : 0;
    range.least *= groups[axis] == 0 ? 0 : count - slack;
    range.nominal *= count;
    range.most *= count + slack;
  }
  return range;
}

// CLR's marker counts threads if the caller left the workgroup size to it.
bool fits_as_threads(const Activity& dispatch, const GroupShape& shape) {
  double least = waves_per_group(shape);
  double most = least;
  for (size_t axis = 0; axis < dispatch.groups.size(); ++axis) {
    const double groups = static_cast<double>(dispatch.groups[axis]) / shape.threads[axis];
    least *= std::floor(groups);
    most *= std::ceil(groups);
  }
  return shape.may_be_partial && dispatch.waves >= least && dispatch.waves <= most;
}

bool is_known(const GroupShape& shape) { return shape.wave_size != 0 && std::ranges::count(shape.threads, 0) == 0; }

}  // namespace

// `pack` gives the engines that it was handed as the GPU's, and no compute units. gfx9's count may be that of one die.
bool WaveCountCheck::shows_every_wave(const Trace& trace) const {
  const std::optional<Device>& device = contents_.device;
  if (!device || device->compute_units_per_engine == 0 || device->shader_engines != trace.engines.size()) return false;
  return std::ranges::none_of(trace.engines, [&](const EngineTrace& engine) {
    return engine.segment().has_gaps || contents_.streams[engine.segment().stream].generation == Generation::kGfx9;
  });
}

void WaveCountCheck::add(const Trace& trace) {
  copies_.assign(trace.activities.size(), {});
  for (const EngineTrace& engine : trace.engines) {
    for (uint32_t index = 0; const EngineEvent& event : engine.segment().events) {
      Copies& copies = copies_[engine.activity_index(index++)];
      if (!is_known(copies.shape)) copies.shape = event.shape;
      copies.all_started += event.all_started ? 1 : 0;
      copies.preempted = copies.preempted || event.preempted;
    }
  }
  const bool is_opencl = contents_.api == "OpenCL";
  const bool is_whole = shows_every_wave(trace);
  for (size_t index = 0; const Activity& activity : trace.activities) {
    auto [shape, all_started, preempted] = copies_[index++];
    shape.may_be_partial = shape.may_be_partial || is_opencl;
    if (!runs_waves(activity.id.kind)) continue;
    const uint64_t number = dispatches_++;
    if (preempted || !is_known(shape) || activity.groups == decltype(activity.groups){}) continue;
    const WaveRange implied = implied_waves(activity.groups, shape);
    const bool too_few = is_whole && all_started == trace.engines.size() && activity.waves < implied.least &&
                         !fits_as_threads(activity, shape);
    if (!too_few && activity.waves <= implied.most) continue;
    if (mismatches_++ != 0) continue;
    first_offset_ = contents_.streams[trace.engines.front().segment().stream].offset;
    first_ = fmt::format("dispatch {} ({}) has {}, but its groups imply {:.0f}", number, activity.label(),
                         counted(activity.waves, "wave"), implied.nominal);
  }
}

void WaveCountCheck::report(Problems& problems) const {
  if (mismatches_ == 0) return;
  problems.add(
      rules::kWaveCount, first_offset_,
      mismatches_ == 1 ? first_ : fmt::format("{}; waves and groups disagree in {} more", first_, mismatches_ - 1));
}

}  // namespace rackgauge::rgp
