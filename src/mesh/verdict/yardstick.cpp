#include "mesh/verdict/yardstick.h"

#include <algorithm>

#include "base/mix.h"

namespace rackgauge::mesh {
namespace {

// A quantile of this many is within 0.5 percentiles of the whole's.
constexpr size_t kMostSamples = 65'536;
constexpr double kLossRatio = 10;
constexpr double kLossFloor = 0.001;
constexpr double kLossFloorWhenStarved = 0.01;

Figures figures_of(const Cell& cell) { return {cell.bytes_per_s, cell.p50, cell.p99, cell.resent}; }

Figures worse_of(const Figures& one, const Figures& other) {
  return {std::fmin(one.bytes_per_s, other.bytes_per_s), std::fmax(one.p50, other.p50), std::fmax(one.p99, other.p99),
          std::fmax(one.resent, other.resent)};
}

float best_sixth(std::span<const Figures> samples, float Figures::*figure, auto is_better) {
  std::vector<float> values;
  for (const Figures& sample : samples) {
    if (!std::isnan(sample.*figure)) values.push_back(sample.*figure);
  }
  if (values.empty()) return kUnmeasured;
  const auto last = values.begin() + (std::ssize(values) - 1) / 6;
  std::ranges::nth_element(values, last, is_better);
  return *last;
}

// False if either was not measured, or the ratio is 0.
bool is_far_above(float value, float usual, double ratio, double floor) {
  return ratio > 0 && value > ratio * usual && value - usual > floor;
}

}  // namespace

Tolerance Tolerance::usual(bool shared_cpus) {
  constexpr double kBandwidthFloor = 10'240;
  if (shared_cpus) return {0.4, kBandwidthFloor, 4, 250 * kMicrosecond, 10, 25 * kMillisecond};
  return {0.8, kBandwidthFloor, 2, 3 * kMicrosecond, 10, kMillisecond};
}

Series Series::of(const Cell& cell, const Fleet& fleet) {
  return {cell.path.rail, fleet.are_local(cell.path.from, cell.path.to), cell.step};
}

Yardstick::Yardstick(const Cells& cells, const Fleet& fleet, const Tolerance& tolerance)
    : fleet_(fleet), tolerance_(tolerance) {
  std::map<Series, std::vector<Figures>> samples;
  for (const Cell& cell : cells.all) {
    if (!cell.ok() || !cell.compare_bandwidth || cells.is_retest(cell)) continue;
    const Series series = Series::of(cell, fleet);
    Norm& norm = norms_.try_emplace(series, Norm{0, cell.size, cell.target_ops_per_s}).first->second;
    norm.worst = worse_of(norm.worst, figures_of(cell));
    // A reservoir: each cell is equally likely to be in it.
    if (++norm.cells <= kMostSamples) {
      samples[series].push_back(figures_of(cell));
    } else if (const uint64_t place = mix(norm.cells) % norm.cells; place < kMostSamples) {
      samples[series][place] = figures_of(cell);
    }
  }
  for (const auto& [series, sample] : samples) {
    norms_[series].usual = {
        best_sixth(sample, &Figures::bytes_per_s, std::greater()), best_sixth(sample, &Figures::p50, std::less()),
        best_sixth(sample, &Figures::p99, std::less()), best_sixth(sample, &Figures::resent, std::less())};
  }
}

Figures Yardstick::usual_for(const Cell& cell) const {
  const auto norm = norms_.find(Series::of(cell, fleet_));
  return norm == norms_.end() ? Figures() : norm->second.usual;
}

Fault Yardstick::fault_of(const Cell& cell, const Cell* control) const {
  if (!cell.ok()) return {Symptom::kNoResult};
  if (cell.note != 0) return {Symptom::kMissedLimit};
  if (!cell.compare_bandwidth) return {};
  const Figures usual = control != nullptr ? worse_of(usual_for(cell), figures_of(*control)) : usual_for(cell);
  if (cell.bytes_per_s < tolerance_.bandwidth_ratio * usual.bytes_per_s &&
      usual.bytes_per_s - cell.bytes_per_s > tolerance_.bandwidth_floor)
    return {Symptom::kBandwidth, usual.bytes_per_s / std::max(cell.bytes_per_s, 1.0F)};
  if (!cell.compare_latency) return {};
  if (is_far_above(cell.p50, usual.p50, tolerance_.latency_ratio, static_cast<double>(tolerance_.latency_floor)))
    return {Symptom::kLatency, cell.p50 / usual.p50};
  if (is_far_above(cell.p99, usual.p99, tolerance_.tail_ratio, static_cast<double>(tolerance_.tail_floor)))
    return {Symptom::kTail, cell.p99 / usual.p99};
  // Ranks in one network stack count everybody's retransmissions, and a starved end provokes some.
  const bool starved = std::fmax(cell.sender.cpu_wait, cell.receiver.cpu_wait) > kStarved;
  if (is_far_above(cell.resent, usual.resent, kLossRatio, starved ? kLossFloorWhenStarved : kLossFloor) &&
      cell.sender.retransmits + cell.receiver.retransmits >= kFewestSigns &&
      !fleet_.are_local(cell.path.from, cell.path.to))
    return {Symptom::kLoss, static_cast<float>(cell.resent / kLossFloor)};
  return {};
}

}  // namespace rackgauge::mesh
