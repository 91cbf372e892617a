#include "mesh/verdict/yardstick.h"

#include <algorithm>

#include "base/mix.h"

namespace rackgauge::mesh {
namespace {

// A quantile of this many is within 0.5 percentiles of the whole's.
constexpr size_t kMostSamples = 65'536;
constexpr double kLossRatio = 10;
constexpr double kLossFloorWhenStarved = 0.002;
// Switch hops alone can make near pairs twice as quick as the rest of a sound fabric, but not by this much.
constexpr Nanos kSpreadOfHops = 20 * kMicrosecond;
constexpr size_t kLeadersOfASeries = 4;

// How far a path's figures are ahead of the usual ones, as the largest ratio; NaN if it has none.
float lead_of(const Figures& ahead, const Figures& usual) {
  const float in_loss = usual.resent / (ahead.resent + static_cast<float>(kLossFloor));
  return std::fmax(std::fmax(ahead.bytes_per_s / std::max(usual.bytes_per_s, 1.0F), in_loss),
                   std::fmax(usual.p50 / ahead.p50, usual.p99 / ahead.p99));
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

Figures Figures::or_worse(const Figures& other) const {
  return {std::fmin(bytes_per_s, other.bytes_per_s), std::fmax(p50, other.p50), std::fmax(p99, other.p99),
          std::fmax(resent, other.resent), std::fmax(cpu_wait, other.cpu_wait)};
}

Figures Figures::or_better(const Figures& other) const {
  return {std::fmax(bytes_per_s, other.bytes_per_s), std::fmin(p50, other.p50), std::fmin(p99, other.p99),
          std::fmin(resent, other.resent), std::fmin(cpu_wait, other.cpu_wait)};
}

Series Series::of(const Cell& cell, const Fleet& fleet) {
  return {cell.path.rail, fleet.are_local(cell.path.from, cell.path.to), cell.step};
}

Yardstick::Yardstick(const Cells& cells, const Fleet& fleet, const Tolerance& tolerance)
    : fleet_(fleet), tolerance_(tolerance) {
  std::map<Series, std::vector<Figures>> samples;
  size_t next_index = 0;
  for (const Cell& cell : cells.all) {
    const size_t index = next_index++;
    if (!cell.ok() || !cell.compare_bandwidth || cells.is_retest(cell)) continue;
    const Series series = Series::of(cell, fleet);
    Norm& norm = norms_.try_emplace(series, Norm{0, cell.size, cell.target_ops_per_s}).first->second;
    const Figures figures = Figures::of(cell);
    if (norm.cells == 0 || cell.bytes_per_s > norm.best.bytes_per_s) norm.fastest_cell = index;
    norm.best = norm.best.or_better(figures);
    norm.worst = norm.worst.or_worse(figures);
    norm.overloads_on_purpose = cells.batches[cell.batch].together || cell.is_peak || !cell.compare_latency;
    // A reservoir: each cell is equally likely to be in it.
    if (++norm.cells <= kMostSamples) {
      samples[series].push_back(figures);
    } else if (const uint64_t place = mix(norm.cells) % norm.cells; place < kMostSamples) {
      samples[series][place] = figures;
    }
  }
  for (const auto& [series, sample] : samples) {
    norms_[series].usual = {
        best_sixth(sample, &Figures::bytes_per_s, std::greater()), best_sixth(sample, &Figures::p50, std::less()),
        best_sixth(sample, &Figures::p99, std::less()), best_sixth(sample, &Figures::resent, std::less()),
        best_sixth(sample, &Figures::cpu_wait, std::less())};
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
  const Figures usual = control != nullptr ? usual_for(cell).or_worse(Figures::of(*control)) : usual_for(cell);
  if (is_far_slower(cell.bytes_per_s, usual.bytes_per_s))
    return {Symptom::kBandwidth, usual.bytes_per_s / std::max(cell.bytes_per_s, 1.0F)};
  if (!cell.compare_latency) return {};
  if (is_far_above(cell.p50, usual.p50, tolerance_.latency_ratio, static_cast<double>(tolerance_.latency_floor)))
    return {Symptom::kLatency, cell.p50 / usual.p50};
  if (is_far_above(cell.p99, usual.p99, tolerance_.tail_ratio, static_cast<double>(tolerance_.tail_floor)))
    return {Symptom::kTail, cell.p99 / usual.p99};
  // Loss that our own load cannot have caused is a fault however many paths share it.
  const float usual_loss = cell.lost_without_overload ? 0 : usual.resent;
  // A starved end provokes retransmissions, of which a few are not reported as spurious, and ranks in one network stack
  // count everybody's.
  if (is_far_above(cell.resent, usual_loss, kLossRatio,
                   cell.cpu_wait() > kStarved ? kLossFloorWhenStarved : kLossFloor) &&
      cell.resent_many && !fleet_.are_local(cell.path.from, cell.path.to))
    return {Symptom::kLoss, static_cast<float>(cell.resent / kLossFloor)};
  return {};
}

bool Yardstick::is_far_slower(float bytes_per_s, float usual) const {
  return bytes_per_s < tolerance_.bandwidth_ratio * usual && usual - bytes_per_s > tolerance_.bandwidth_floor;
}

Figures Yardstick::far_ahead_of(const Figures& usual, const Figures& figures, bool with_latency) const {
  Figures ahead;
  if (is_far_slower(usual.bytes_per_s, figures.bytes_per_s)) ahead.bytes_per_s = figures.bytes_per_s;
  if (!with_latency) return ahead;
  const auto floor = static_cast<double>(std::max(tolerance_.latency_floor, kSpreadOfHops));
  if (is_far_above(usual.p50, figures.p50, tolerance_.latency_ratio, floor)) ahead.p50 = figures.p50;
  if (is_far_above(usual.p99, figures.p99, tolerance_.tail_ratio, static_cast<double>(tolerance_.tail_floor)))
    ahead.p99 = figures.p99;
  if (is_far_above(usual.resent, figures.resent, kLossRatio, kLossFloor)) ahead.resent = figures.resent;
  return ahead;
}

bool Yardstick::is_far_ahead(const Cell& cell, const Figures& figures) const {
  const Figures usual = usual_for(cell);
  return !std::isnan(lead_of(far_ahead_of(usual, figures, cell.compare_latency), usual));
}

std::vector<const Cell*> Yardstick::leaders_among(const Cells& cells) const {
  const auto has_leaders = [&](const auto& entry) {
    return is_far_ahead(cells.all[entry.second.fastest_cell], entry.second.best);
  };
  if (std::ranges::none_of(norms_, has_leaders)) return {};
  std::map<Series, std::multimap<float, const Cell*>> by_lead;
  for (const Cell& cell : cells.all) {
    if (!cell.ok() || !cell.compare_bandwidth || cells.is_retest(cell)) continue;
    const Figures usual = usual_for(cell);
    const float lead = lead_of(far_ahead_of(usual, Figures::of(cell), cell.compare_latency), usual);
    if (std::isnan(lead)) continue;
    std::multimap<float, const Cell*>& few = by_lead[Series::of(cell, fleet_)];
    few.emplace(lead, &cell);
    if (few.size() > kLeadersOfASeries) few.erase(few.begin());
  }
  std::vector<const Cell*> leaders;
  for (const auto& [series, few] : by_lead) {
    for (const auto& [lead, cell] : few) leaders.push_back(cell);
  }
  return leaders;
}

void Yardstick::raise_norm(const Cell& cell, const Figures& figures) {
  Figures& usual = norms_.at(Series::of(cell, fleet_)).usual;
  usual = usual.or_better(far_ahead_of(usual, figures, cell.compare_latency));
}

void Yardstick::set_usual_loss(const Series& series, float share) { norms_.at(series).usual.resent = share; }

void Yardstick::set_norm(const Cell& cell) { norms_[Series::of(cell, fleet_)].usual = Figures::of(cell); }

}  // namespace rackgauge::mesh
