#include "mesh/verdict/reference_checks.h"

#include <numeric>

#include "result/link/evidence.h"

namespace rackgauge::mesh {
namespace {

// With more targets than this on a rail, the baseline comes from enough others.
constexpr size_t kMostCheckedTargets = 8;
// A host that waits for a CPU for more of the time than this cannot be expected to fill any link.
constexpr double kTooBusyToJudge = 0.5;
constexpr size_t kMostPathsForLossBaseline = 4;
constexpr double kLeastShareOfOffer = 0.9;

constexpr double kShareOfLineRate = 0.5;
// Adapters that more threads do not speed up have nothing to wait for but the link.
constexpr double kShareOfLineRateWhenOffloaded = 0.8;
// A virtual interface's speed is a number that its driver makes up, and ranks on one host share their port.
constexpr double kShareOfNominalRate = 0.05;
constexpr double kShareOfOfferedRate = 0.5;
constexpr double kShareOfWindow = 0.25;
constexpr double kAssumedRoundTripS = 1e-3;

// What one thread manages at the least: about a tenth of what current CPUs and adapters do.
constexpr double kSoftwareBytesPerS = 250e6;
constexpr double kSoftwareOpsPerS = 20e3;
constexpr double kOffloadedOpsPerS = 500e3;

// The lower of the two ends' rates; 0 if either is unknown.
uint64_t line_rate(const Path& path, const Fleet& fleet) {
  const Rail& rail = fleet.rails()[path.rail];
  return std::min(rail.ports[path.from].value_or(Port()).bits_per_s, rail.ports[path.to].value_or(Port()).bits_per_s);
}

// The least that a healthy path carries: so little that neither the CPUs nor the load's own depth and pace can explain
// less. It shows a fault that all pairs share. It is 0 where the ports' rates say nothing.
double least_bandwidth(const PathResult& result, const Fleet& fleet, const LoadShape& load,
                       const RailThreads& threads) {
  const Path& path = result.path;
  const std::optional<LineRate>& rate = fleet.rails()[path.rail].line_rate;
  if (fleet.are_local(path.from, path.to)) return 0;
  if (rate && rate->is_expected()) return kLeastLineRateShare * rate->payload_bytes_per_s;
  const auto is_hardware = [&](Rank rank) { return fleet.rails()[path.rail].ports[rank].value_or(Port()).is_hardware; };
  const bool hardware = is_hardware(path.from) && is_hardware(path.to);
  // A software adapter such as Soft-RoCE works on the CPUs, at no speed that could be relied on.
  if (load.offloaded && !hardware) return 0;

  const double size = result.size;
  const double line = static_cast<double>(line_rate(path, fleet)) / 8 *
                      (hardware && !fleet.shares_cpus() ? kShareOfLineRate : kShareOfNominalRate);
  if (threads.limit != RailThreads::Limit::kUnknown && hardware && rate && !fleet.shares_cpus())
    return load.offloaded ? kShareOfLineRateWhenOffloaded * rate->payload_bytes_per_s : line;
  const double thread =
      load.offloaded ? size * kOffloadedOpsPerS : std::min(size * kSoftwareOpsPerS, kSoftwareBytesPerS);
  const double round_trip_s = load.has_idle_latency && !std::isnan(result.p50) ? result.p50 / 1e9 : kAssumedRoundTripS;
  const double window = kShareOfWindow * size * load.depth / round_trip_s;
  // fmin passes over the NaN of an unpaced load.
  return std::fmin(std::min(line, threads.count * std::min(thread, window)),
                   kShareOfOfferedRate * size * result.target_ops_per_s);
}

}  // namespace

RetestPass ReferenceChecks::measure_apart(std::vector<Path> paths) const {
  return measure(pack(std::move(paths), fleet_, retests_.parallel, true));
}

void ReferenceChecks::check_loss_baselines() {
  struct Tally {
    size_t lossy = 0;
    std::vector<Path> best;
  };
  const auto may_be_lossy = [](const auto& entry) { return entry.second.worst.resent > kLossFloor; };
  if (std::ranges::none_of(detector_.baselines(), may_be_lossy)) return;
  std::map<BaselineKey, Tally> tallies;
  for (const PathResult& result : results_.all) {
    if (!result.ok() || !result.compare_bandwidth || results_.is_retest(result)) continue;
    Tally& tally = tallies[BaselineKey::of(result, fleet_)];
    tally.lossy += result.resent_many && result.resent > kLossFloor ? 1 : 0;
    if (tally.best.size() < kMostPathsForLossBaseline && result.resent <= detector_.usual_for(result).resent)
      tally.best.push_back(result.path);
  }
  for (const auto& [key, tally] : tallies) {
    const Baseline& baseline = detector_.baselines().at(key);
    if (key.local || baseline.overloads_on_purpose || 3 * tally.lossy < baseline.results) continue;
    std::vector<float> shares;
    for (unsigned count = 0; count < retests_.passes; ++count) {
      for (const auto& [path_and_step, result] : measure_apart(tally.best)) {
        if (result->ok() && result->step == key.step && !std::isnan(result->resent)) shares.push_back(result->resent);
      }
    }
    // One lossy measurement may be an accident.
    if (std::ranges::count_if(shares, [](float share) { return share > kLossFloor; }) < 2) continue;
    detector_.set_usual_loss(key, std::reduce(shares.begin(), shares.end()) / static_cast<float>(shares.size()));
  }
}

void ReferenceChecks::raise_baselines() {
  // Each front runner of the scan, with the worst that its path has shown so far.
  std::vector<std::pair<const PathResult*, Figures>> front_runners;
  for (const PathResult* result : detector_.find_front_runners(results_))
    front_runners.emplace_back(result, Figures::of(*result));

  for (unsigned count = 0; count < retests_.passes && !front_runners.empty(); ++count) {
    std::set<Path> paths;
    std::set<uint32_t> contended;
    for (const auto& [result, figures] : front_runners) {
      paths.insert(result->path);
      // The slowest path is watched meanwhile, so that these passes do not give a fault time to end unseen.
      if (!fleet_.shares_cpus())
        paths.insert(results_.all[detector_.baselines().at(BaselineKey::of(*result, fleet_)).slowest_result].path);
      if (results_.batches[result->batch].together) contended.insert(result->batch);
    }
    const RetestPass pass =
        contended.empty() ? measure_apart({paths.begin(), paths.end()}) : measure(results_.repeats(contended));
    std::vector<std::pair<const PathResult*, Figures>> still_ahead;
    for (const auto& [result, figures] : front_runners) {
      const PathResult* again = result_if_ok(pass, result->path, result->step);
      if (again == nullptr) continue;
      const Figures worst = figures.or_worse(Figures::of(*again));
      if (detector_.is_far_ahead(*result, worst)) still_ahead.emplace_back(result, worst);
    }
    front_runners = std::move(still_ahead);
  }
  for (const auto& [result, figures] : front_runners) detector_.raise_baseline(*result, figures);
}

void ReferenceChecks::compare_with_lone_paths() {
  std::set<uint8_t> compared;
  for (const auto& [key, baseline] : detector_.baselines()) {
    const PathResult& fastest = results_.all[baseline.fastest_result];
    const size_t first = results_.batches[fastest.batch].first_result;
    const bool had_company = results_.all[first].path != results_.all[results_.batch_end(fastest.batch) - 1].path;
    const bool is_held_back = std::isnan(fastest.target_ops_per_s) || fastest.has(Flag::kSaturated);
    const float line = static_cast<float>(line_rate(fastest.path, fleet_)) / 8;
    if (key.local || !had_company || !is_held_back ||
        (line > 0 && !detector_.is_far_slower(baseline.usual.bytes_per_s, line)) || !compared.insert(key.rail).second)
      continue;
    float slowest = HUGE_VALF;
    for (unsigned count = 0; count < retests_.passes && slowest > 0; ++count) {
      const PathResult* alone = result_if_ok(measure_apart({fastest.path}), fastest.path, fastest.step);
      const bool is_faster = alone != nullptr && detector_.is_slowed_by_company(baseline.usual, *alone);
      slowest = std::fmin(slowest, is_faster ? alone->bytes_per_s : 0);
    }
    detector_.raise_baseline(fastest, {.bytes_per_s = slowest});
  }
}

void ReferenceChecks::check_targets(Verdicts& verdicts) const {
  std::map<std::pair<uint8_t, Rank>, std::vector<const PathResult*>> senders_by_target;
  for (const PathResult& result : results_.all) {
    if (result.ok() && result.step == 0 && !results_.is_retest(result) &&
        !fleet_.are_local(result.path.from, result.path.to))
      senders_by_target[{result.path.rail, result.path.to}].push_back(&result);
  }
  std::map<uint8_t, size_t> checked;
  for (auto& [target, senders] : senders_by_target) {
    std::ranges::stable_sort(senders, std::greater(), &PathResult::bytes_per_s);
    const Path path = senders.front()->path;
    const auto other = std::ranges::find_if(
        senders, [&](const PathResult* result) { return !fleet_.are_local(result->path.from, path.from); });
    if (other == senders.end() || ++checked[path.rail] > kMostCheckedTargets) continue;
    if (std::optional<Suspect> suspect = check_target(path, {path.from, (*other)->path.from, path.rail}))
      verdicts.by_rail.push_back(std::move(*suspect));
  }
}

// The two senders swap roles in each pass, so that the target must fall short with both.
std::optional<Suspect> ReferenceChecks::check_target(Path to_target, Path between_senders) const {
  OutlierDetector senders = detector_;
  std::vector<const PathResult*> faulty;
  for (unsigned count = 0; count <= retests_.passes; ++count) {
    const RetestPass pass = measure_apart({to_target, between_senders});
    for (const auto& [path_and_step, result] : pass) {
      const PathResult* control = result_if_ok(pass, between_senders, result->step);
      if (result->path != to_target || !result->ok() || control == nullptr || control->note != 0) continue;
      senders.set_baseline(*control);
      if (faulty.size() == count && senders.classify(*result)) faulty.push_back(result);
    }
    if (faulty.size() == count) return std::nullopt;
    between_senders = between_senders.reversed();
    to_target.from = between_senders.from;
  }
  // The baseline that is left is the last pass's.
  return Diagnosis(fleet_, results_, senders)
      .describe(SuspectKind::kNode, {to_target.to}, {faulty.back()},
                fmt::format("from each of two senders alone, in {0} of {0} tests", faulty.size()));
}

void ReferenceChecks::check_line_rates(const LoadShape& load, std::span<const RailThreads> threads, bool many_to_one,
                                       Verdicts& verdicts) const {
  std::set<uint8_t> explained;
  std::map<std::pair<uint32_t, uint16_t>, double> totals;
  if (many_to_one) {
    for (const PathResult& result : results_.all)
      totals[{result.batch, result.step}] += result.ok() ? result.bytes_per_s : 0;
    for (const Suspect& suspect : verdicts.by_rail) explained.insert(suspect.rail);
  }
  for (const auto& [key, baseline] : detector_.baselines()) {
    const PathResult& fastest = results_.all[baseline.fastest_result];
    const double carried = many_to_one ? totals[{fastest.batch, fastest.step}] : baseline.usual.bytes_per_s;
    const double least = least_bandwidth(fastest, fleet_, load, threads[key.rail]);
    const double offered = double{baseline.target_ops_per_s} * baseline.size;
    const bool is_slow = least - carried > detector_.tolerance().bandwidth_floor;
    const bool is_saturated =
        !baseline.overloads_on_purpose && fastest.has(Flag::kSaturated) && carried < kLeastShareOfOffer * offered;
    if (!(is_slow || is_saturated) || !explained.insert(key.rail).second) continue;
    SlowRail::Reason reason = is_slow ? confirm_slowness(fastest, least) : SlowRail::Reason::kSaturated;
    // Too few CPUs excuse a rail only down to what their threads carry at the least.
    const RailThreads& own = threads[key.rail];
    if (reason == SlowRail::Reason::kLasting && own.limit == RailThreads::Limit::kCpus &&
        carried >= least_bandwidth(fastest, fleet_, load, {own.count}))
      reason = SlowRail::Reason::kFewCpus;
    verdicts.slow_rails.push_back({key.rail, reason, carried, line_rate(fastest.path, fleet_), offered});
  }
  if (!many_to_one) compare_rails(explained, verdicts);
}

void ReferenceChecks::compare_rails(std::set<uint8_t>& explained, Verdicts& verdicts) const {
  const auto rate_of = [&](uint8_t rail) { return fleet_.rails()[rail].line_rate.value_or(LineRate()).bits_per_s; };
  for (const auto& [key, baseline] : detector_.baselines()) {
    for (const auto& [other_key, other] : detector_.baselines()) {
      if (key.local || other_key.local || other_key.step != key.step || rate_of(key.rail) == 0 ||
          rate_of(key.rail) != rate_of(other_key.rail) ||
          !detector_.is_far_slower(baseline.usual.bytes_per_s, other.usual.bytes_per_s) ||
          !explained.insert(key.rail).second)
        continue;
      const SlowRail::Reason reason = confirm_slowness(results_.all[baseline.fastest_result],
                                                       detector_.tolerance().least_bandwidth(other.usual.bytes_per_s));
      verdicts.slow_rails.push_back(
          {.rail = key.rail,
           .reason = reason == SlowRail::Reason::kLasting ? SlowRail::Reason::kBelowOthers : reason,
           .bytes_per_s = baseline.usual.bytes_per_s,
           .faster_rail = other_key.rail,
           .its_bytes_per_s = other.usual.bytes_per_s});
    }
  }
}

// As for a node, most passes must show it, or all where ranks share CPUs. Those that the path has had already count.
SlowRail::Reason ReferenceChecks::confirm_slowness(const PathResult& fastest, double least) const {
  std::vector<const PathResult*> alone;
  for (size_t batch = fastest.batch + 1; batch < results_.batches.size(); ++batch) {
    if (results_.batches[batch].purpose == Purpose::kScan || results_.batches[batch].together) continue;
    for (size_t index = results_.batches[batch].first_result; index < results_.batch_end(batch); ++index) {
      const PathResult& result = results_.all[index];
      if (result.path == fastest.path && result.step == fastest.step && result.ok()) alone.push_back(&result);
    }
  }
  alone.resize(std::min<size_t>(alone.size(), retests_.passes));
  while (alone.size() < retests_.passes)
    alone.push_back(result_if_ok(measure_apart({fastest.path}), fastest.path, fastest.step));
  const size_t slow = std::ranges::count_if(
      alone, [&](const PathResult* result) { return result == nullptr || result->bytes_per_s < least; });
  if (slow < retests_.passes_needed(fleet_)) return SlowRail::Reason::kOnlyInScan;
  alone.push_back(&fastest);
  const bool always_starved = std::ranges::all_of(
      alone, [](const PathResult* result) { return result == nullptr || result->cpu_wait() > kTooBusyToJudge; });
  return always_starved ? SlowRail::Reason::kHostsBusy : SlowRail::Reason::kLasting;
}

}  // namespace rackgauge::mesh
