#include "rgp/summary.h"

#include <map>

namespace rackgauge::rgp {
namespace {

constexpr size_t kMostPipelines = 65'536;

void keep_if_long(std::vector<Longest>& longest, const Activity& activity, size_t most) {
  const auto length = [](const Longest& entry) { return entry.activity.duration(); };
  if (most == 0 || (longest.size() == most && activity.duration() <= length(longest.back()))) return;
  if (longest.size() == most) longest.pop_back();
  const auto place = std::ranges::upper_bound(longest, activity.duration(), std::greater(), length);
  longest.insert(place, {activity.label(), activity})->activity.name = {};
}

void count(Total& total, const Activity& activity) {
  ++total.count;
  total.ns += activity.duration().value_or(0);
}

}  // namespace

Summary summarise(const Contents& contents, const SummaryOptions& options) {
  Summary summary;
  std::map<std::pair<uint64_t, std::string_view>, Total> pipelines;
  const auto add_dispatch = [&](const Activity& activity) {
    keep_if_long(summary.longest_dispatches, activity, options.longest);
    if (summary.dispatches.size() < options.listed_dispatches) summary.dispatches.push_back(activity);
    const std::pair key(activity.identity.pipeline, activity.name);
    if (pipelines.size() < kMostPipelines || pipelines.contains(key)) count(pipelines[key], activity);
  };
  const auto add_trace = [&](const Trace& trace) {
    summary.start = summary.traces == 0 ? trace.start : std::min(summary.start, trace.start);
    summary.end = summary.traces == 0 ? trace.end : std::max(summary.end, trace.end);
    ++summary.traces;
    for (const Activity& activity : trace.activities) {
      const Kind kind = activity.identity.kind;
      count(summary.totals[static_cast<size_t>(kind)], activity);
      if (runs_waves(kind)) add_dispatch(activity);
      if (kind == Kind::kBarrier) keep_if_long(summary.longest_barriers, activity, options.longest);
      if (kind == Kind::kUserRegion) keep_if_long(summary.longest_regions, activity, options.longest);
    }
  };
  summary.analysis =
      analyse(contents, {.shader_hz = options.shader_hz, .on_trace = add_trace, .progress = options.progress});

  std::vector<std::pair<std::pair<uint64_t, std::string_view>, Total>> ranked(pipelines.begin(), pipelines.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.second.ns; });
  ranked.resize(std::min(ranked.size(), options.longest));
  for (const auto& [key, total] : ranked) {
    const Activity sample{.identity = {.pipeline = key.first, .command = kNoCommand}, .name = key.second};
    summary.pipelines.push_back({sample.label(), key.first, total});
  }
  return summary;
}

Occupancy occupancy_of(const Contents& contents, const StreamTally& tally) {
  if (tally.busy_cycles == 0) return {};
  const double mean = static_cast<double>(tally.wave_cycles) / tally.busy_cycles;
  if (!contents.device) return {mean};
  const Device& device = *contents.device;
  const double slots =
      static_cast<double>(device.compute_units_per_engine) * device.simds_per_compute_unit * device.waves_per_simd;
  return {mean, slots == 0 ? std::nullopt : std::optional(mean / slots)};
}

SeriesRange range_of(const Series& series) {
  SeriesRange range;
  long double sum = 0;
  for (size_t sample = 0; sample < series.size(); ++sample) {
    const std::optional<double> value = series.value(sample);
    if (!value) continue;
    ++range.samples;
    sum += *value;
    range.min = std::min(range.min.value_or(*value), *value);
    range.max = std::max(range.max.value_or(*value), *value);
  }
  if (range.samples != 0) range.mean = static_cast<double>(sum / range.samples);
  return range;
}

}  // namespace rackgauge::rgp
