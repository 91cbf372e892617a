#include "mesh/verdict/outlier_detector.h"

#include "base/mix.h"

namespace rackgauge::mesh {
namespace {

// A quantile of this many samples is within 0.5 percentiles of the quantile of all results.
constexpr size_t kMostSamples = 65'536;
constexpr double kLossFloorWhenStarved = 0.002;
// Switch hops alone can make near pairs twice as quick as the rest of a healthy fabric, but not by this much.
constexpr Nanos kSpreadOfHops = 20 * kMicrosecond;
constexpr size_t kFrontRunnersOfABaseline = 4;

// How far a path's figures are ahead of the usual ones, as the largest ratio; NaN if it has none.
float lead_ratio(const Figures& ahead, const Figures& usual) {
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

Tolerance default_tolerance(bool shared_cpus) {
  if (!shared_cpus) return kPlainTolerance;
  return {0.4, kPlainTolerance.bandwidth_floor, 4, 250 * kMicrosecond, 10, 25 * kMillisecond};
}

Figures Figures::or_worse(const Figures& other) const {
  return {std::fmin(bytes_per_s, other.bytes_per_s), std::fmax(p50, other.p50), std::fmax(p99, other.p99),
          std::fmax(resent, other.resent), std::fmax(cpu_wait, other.cpu_wait)};
}

Figures Figures::or_better(const Figures& other) const {
  return {std::fmax(bytes_per_s, other.bytes_per_s), std::fmin(p50, other.p50), std::fmin(p99, other.p99),
          std::fmin(resent, other.resent), std::fmin(cpu_wait, other.cpu_wait)};
}

BaselineKey BaselineKey::of(const PathResult& result, const Fleet& fleet) {
  return {result.path.rail, fleet.are_local(result.path.from, result.path.to), result.step};
}

OutlierDetector::OutlierDetector(const ResultLog& results, const Fleet& fleet, const Tolerance& tolerance)
    : fleet_(fleet), tolerance_(tolerance) {
  std::map<BaselineKey, std::vector<Figures>> samples;
  size_t next_index = 0;
  for (const PathResult& result : results.all) {
    const size_t index = next_index++;
    if (!result.ok() || !result.compare_bandwidth || results.is_retest(result)) continue;
    const BaselineKey key = BaselineKey::of(result, fleet);
    Baseline& baseline = baselines_.try_emplace(key, Baseline{0, result.size, result.target_ops_per_s}).first->second;
    const Figures figures = Figures::of(result);
    if (baseline.results == 0 || result.bytes_per_s > baseline.best.bytes_per_s) baseline.fastest_result = index;
    if (baseline.results == 0 || result.bytes_per_s < baseline.worst.bytes_per_s) baseline.slowest_result = index;
    baseline.best = baseline.best.or_better(figures);
    baseline.worst = baseline.worst.or_worse(figures);
    baseline.overloads_on_purpose = results.batches[result.batch].together || result.is_peak || !result.compare_latency;
    // Reservoir sampling: each result is equally likely to be in the sample.
    if (++baseline.results <= kMostSamples) {
      samples[key].push_back(figures);
    } else if (const uint64_t place = mix(baseline.results) % baseline.results; place < kMostSamples) {
      samples[key][place] = figures;
    }
  }
  for (const auto& [key, sample] : samples) {
    baselines_[key].usual = {
        best_sixth(sample, &Figures::bytes_per_s, std::greater()), best_sixth(sample, &Figures::p50, std::less()),
        best_sixth(sample, &Figures::p99, std::less()), best_sixth(sample, &Figures::resent, std::less()),
        best_sixth(sample, &Figures::cpu_wait, std::less())};
  }
}

Figures OutlierDetector::usual_for(const PathResult& result) const {
  const auto baseline = baselines_.find(BaselineKey::of(result, fleet_));
  return baseline == baselines_.end() ? Figures() : baseline->second.usual;
}

Fault OutlierDetector::classify(const PathResult& result, const PathResult* control) const {
  if (!result.ok()) return {Symptom::kNoResult};
  if (result.note != 0) return {Symptom::kMissedLimit};
  if (!result.compare_bandwidth) return {};
  const Figures usual = control != nullptr ? usual_for(result).or_worse(Figures::of(*control)) : usual_for(result);
  const bool is_local = fleet_.are_local(result.path.from, result.path.to);
  const double least_bytes_per_s =
      is_local ? tolerance_.least_bandwidth(usual.bytes_per_s)
               : tolerance_.least_bandwidth(usual.bytes_per_s, fleet_.rails()[result.path.rail].line_rate);
  if (result.bytes_per_s < least_bytes_per_s)
    return {Symptom::kBandwidth, usual.bytes_per_s / std::max(result.bytes_per_s, 1.0F)};
  if (!result.compare_latency) return {};
  if (result.p50 > tolerance_.most_p50(usual.p50)) return {Symptom::kLatency, result.p50 / usual.p50};
  if (result.p99 > tolerance_.most_p99(usual.p99)) return {Symptom::kTail, result.p99 / usual.p99};
  // Loss that the scan's own load cannot have caused is a fault however many paths share it.
  const float usual_loss = result.lost_without_overload ? 0 : usual.resent;
  // A starved end provokes retransmissions, of which a few are not reported as spurious, and ranks in one network stack
  // count everybody's.
  if (is_far_above(result.resent, usual_loss, kLossRatio,
                   result.cpu_wait() > kStarved ? kLossFloorWhenStarved : kLossFloor) &&
      result.resent_many && !is_local)
    return {Symptom::kLoss, static_cast<float>(result.resent / kLossFloor)};
  return {};
}

bool OutlierDetector::is_slowed_by_company(const Figures& together, const PathResult& alone) const {
  if (std::isnan(together.cpu_wait) && fleet_.shares_cpus()) return false;
  return is_far_slower(together.bytes_per_s, alone.bytes_per_s * (1 - std::fmax(together.cpu_wait, 0.0F)));
}

Figures OutlierDetector::far_ahead_of(const Figures& usual, const Figures& figures, bool with_latency) const {
  Figures ahead;
  if (is_far_slower(usual.bytes_per_s, figures.bytes_per_s)) ahead.bytes_per_s = figures.bytes_per_s;
  if (!with_latency) return ahead;
  const auto floor = static_cast<double>(std::max(tolerance_.latency_floor, kSpreadOfHops));
  if (is_far_above(usual.p50, figures.p50, tolerance_.latency_ratio, floor)) ahead.p50 = figures.p50;
  if (usual.p99 > tolerance_.most_p99(figures.p99)) ahead.p99 = figures.p99;
  if (is_far_above(usual.resent, figures.resent, kLossRatio, kLossFloor)) ahead.resent = figures.resent;
  return ahead;
}

bool OutlierDetector::is_far_better(const Figures& figures, const Figures& other) const {
  const auto leads = [&](const Figures& one, const Figures& behind) {
    return is_far_slower(behind.bytes_per_s, one.bytes_per_s) || behind.p50 > tolerance_.most_p50(one.p50) ||
           behind.p99 > tolerance_.most_p99(one.p99) || is_far_above(behind.resent, one.resent, kLossRatio, kLossFloor);
  };
  return leads(figures, other) && !leads(other, figures);
}

bool OutlierDetector::is_far_ahead(const PathResult& result, const Figures& figures) const {
  const Figures usual = usual_for(result);
  return !std::isnan(lead_ratio(far_ahead_of(usual, figures, result.compare_latency), usual));
}

std::vector<const PathResult*> OutlierDetector::find_front_runners(const ResultLog& results) const {
  const auto has_front_runners = [&](const auto& entry) {
    return is_far_ahead(results.all[entry.second.fastest_result], entry.second.best);
  };
  if (std::ranges::none_of(baselines_, has_front_runners)) return {};
  std::map<BaselineKey, std::multimap<float, const PathResult*>> by_lead;
  for (const PathResult& result : results.all) {
    if (!result.ok() || !result.compare_bandwidth || results.is_retest(result)) continue;
    const Figures usual = usual_for(result);
    const float lead = lead_ratio(far_ahead_of(usual, Figures::of(result), result.compare_latency), usual);
    if (std::isnan(lead)) continue;
    std::multimap<float, const PathResult*>& few = by_lead[BaselineKey::of(result, fleet_)];
    few.emplace(lead, &result);
    if (few.size() > kFrontRunnersOfABaseline) few.erase(few.begin());
  }
  std::vector<const PathResult*> front_runners;
  for (const auto& [key, few] : by_lead) {
    for (const auto& [lead, result] : few) front_runners.push_back(result);
  }
  return front_runners;
}

void OutlierDetector::raise_baseline(const PathResult& result, const Figures& figures) {
  Figures& usual = baselines_.at(BaselineKey::of(result, fleet_)).usual;
  usual = usual.or_better(far_ahead_of(usual, figures, result.compare_latency));
}

void OutlierDetector::set_usual_loss(const BaselineKey& key, float share) { baselines_.at(key).usual.resent = share; }

void OutlierDetector::set_baseline(const PathResult& result) {
  baselines_[BaselineKey::of(result, fleet_)].usual = Figures::of(result);
}

}  // namespace rackgauge::mesh
