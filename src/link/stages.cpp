#include "link/stages.h"

#include "bench/limits.h"
#include "result/link/bottleneck.h"
#include "result/link/evidence.h"

namespace rackgauge::link {
namespace {

// By when each part is to end. Runs that only refine an answer are left out to keep to them.
constexpr BothEnds<Nanos> kDirectionEnds = {7 * kSecond, 13 * kSecond};
constexpr Nanos kLongestSurvey = 8 * kSecond;
constexpr Nanos kCurveEnds = 16'500 * kMillisecond;
constexpr Nanos kCutOff = 18'500 * kMillisecond;
// Loss has decided the outcome, and can make a run take seconds to set up and to end.
constexpr Nanos kCutOffAfterLoss = 14 * kSecond;
// A run takes tens of round trips to set up, so over a longer one all the times grow in proportion.
constexpr Nanos kLongestUsualRoundTrip = 10 * kMillisecond;

constexpr uint64_t kIdleMessage = 64;
constexpr Nanos kIdleTime = 300 * kMillisecond;
// Beside a round trip of this length, the time that a worker takes to wake no longer matters.
constexpr Nanos kLongestSpunRoundTrip = kMillisecond;
constexpr Nanos kBriefWarmup = 30 * kMillisecond;
constexpr Nanos kSizingTime = 100 * kMillisecond;
// It covers slow start, and empties a token bucket.
constexpr Nanos kCapacityWarmup = 100 * kMillisecond;
constexpr Nanos kCapacityTime = 500 * kMillisecond;
constexpr Nanos kLossTime = 750 * kMillisecond;

// Longer than most pauses of a host, and short enough to drain from.
constexpr Nanos kQueueTime = 30 * kMillisecond;
constexpr double kAgreement = 0.985;
constexpr unsigned kMostRepeats = 4;
constexpr unsigned kMostResizings = 4;

// Loss counts from three lost packets. Of this many, a link that loses 0.1% drops fewer than three once in 360 runs.
constexpr double kEnoughPackets = 10'000;
constexpr double kHeavyLoss = 0.02;
constexpr unsigned kMostLossRuns = 4;

// What an automatic sweep takes, in lengths of its step, with room for its queues to drain.
constexpr Nanos kStepsOfSweep = 20;
constexpr Nanos kLongestCurveStep = 500 * kMillisecond;
constexpr Nanos kShortestCurveStep = 50 * kMillisecond;

class Stages {
 public:
  Stages(LinkRig& rig, const LinkResult& result) : rig_(rig), result_(result) {}

  void run_all() {
    const StepResult* const idle = measure_idle();
    if (idle == nullptr) return;
    link_.round_trip = static_cast<Nanos>(idle->response().min.value_or(0));
    stretch_ = std::max(1.0, to_seconds(link_.round_trip) / to_seconds(kLongestUsualRoundTrip));
    if (idle->loss.value_or(PacketLoss()).share >= kHeavyLoss) measure_heavy_loss();
    link_.largest_message = rig_.survey(std::min(rig_.elapsed() + stretched(kLongestSurvey), cut_off()));
    link_.packet_payload = result_.path.packet_payload_bytes();
    link_.is_stream = result_.path.uses_tcp;
    for (const RunEnd from : {RunEnd::kClient, RunEnd::kServer}) {
      if (!result_.path.is_black_hole(from)) measure_direction(from);
    }
    measure_curve();
    for (const RunEnd from : {RunEnd::kClient, RunEnd::kServer}) {
      if (curve_suggests_loss(result_, from) && !shows_loss(result_) && !ranked_capacity_runs(result_, from).empty())
        run({LinkStage::kLoss, from, gentle_load(link_, rate_of(best_run(from)), PacketSize::kFull), 0, kLossTime});
    }
  }

 private:
  Nanos stretched(Nanos time) const { return static_cast<Nanos>(stretch_ * static_cast<double>(time)); }

  Nanos cut_off() const { return stretched(shows_loss(result_) ? kCutOffAfterLoss : kCutOff); }

  // Null if the time ran out. The step lives until the next run.
  const StepResult* run(RunRequest request) {
    const Nanos started = rig_.elapsed();
    if (started + last_run_took_ >= cut_off()) return nullptr;
    request.warmup = stretched(request.warmup);
    request.duration = stretched(request.duration);
    rig_.run(request, cut_off());
    loads_.push_back(request.load);
    if (request.stage != LinkStage::kCurve) last_run_took_ = rig_.elapsed() - started;
    return result_.runs.back().step();
  }

  // Spinning workers give the truest round trip. But on a busy host they wait for their turn on a CPU, which would look
  // like a long link and stretch every later run.
  const StepResult* measure_idle() {
    RunRequest request{LinkStage::kIdle, RunEnd::kClient, {kIdleMessage}, kBriefWarmup, kIdleTime, true};
    const StepResult* const spun = run(request);
    if (spun == nullptr || spun->response().min.value_or(HUGE_VAL) <= kLongestSpunRoundTrip) return spun;
    request.workers_spin = false;
    return run(request);
  }

  // Whether `runs` more runs, each as long as the last, would end within the direction's time.
  bool has_time_for(Nanos runs, RunEnd from) const {
    return rig_.elapsed() + runs * last_run_took_ <= stretched(kDirectionEnds[from]);
  }

  void measure_direction(RunEnd from) {
    const Load first = first_load(link_);
    const StepResult* const step = run({LinkStage::kSizing, from, first, kBriefWarmup, kSizingTime});
    if (step == nullptr) return;
    // By Little's law at the median, which a wait for a resend does not move. A token bucket's burst does.
    constexpr double kMostAboveMean = 4;
    const double usual = 1e9 * static_cast<double>(first.bytes_in_flight()) / step->response().p50.value_or(HUGE_VAL);
    find_capacity(from, std::clamp(usual, step->bytes_per_s, kMostAboveMean * step->bytes_per_s));
    if (ranked_capacity_runs(result_, from).empty()) return;
    if (result_.path.crosses_network && !shows_loss(result_, from)) measure_loss(from);
    if (shows_loss(result_, from)) return;
    try_shallower_queues(from);
    repeat_until_settled(from);
  }

  // 0 if the time ran out.
  double fill(RunEnd from, const Load& load) {
    const StepResult* const step = run({LinkStage::kCapacity, from, load, kCapacityWarmup, kCapacityTime});
    return step != nullptr ? sustained_bytes_per_s(*step) : 0;
  }

  size_t best_run(RunEnd from) const { return ranked_capacity_runs(result_, from).front(); }
  double rate_of(size_t index) const { return sustained_bytes_per_s(*result_.runs[index].step()); }

  bool is_at_line_rate(RunEnd from) const {
    const std::optional<LineRate> line = line_rate_of(result_.path, result_.expected_bits_per_s);
    return line && std::abs(rate_of(best_run(from)) / line->payload_bytes_per_s - 1) <= 1 - kAgreement;
  }

  void find_capacity(RunEnd from, double guess) {
    // The loss is still to be measured, which matters more than another thread.
    constexpr Nanos kRunsNeeded = 3;
    Load load = filling_load(link_, guess, 1, kQueueTime);
    double carried = fill(from, load);
    for (unsigned resizings = 0; resizings < kMostResizings && has_time_for(kRunsNeeded, from); ++resizings) {
      const Load larger = filling_load(link_, carried, 1, kQueueTime);
      if (larger.bytes_in_flight() < 2 * load.bytes_in_flight()) break;
      carried = std::max(carried, fill(from, load = larger));
    }
    for (unsigned threads = 2; threads <= limits::kMostAddedThreads && carried > 0 && has_time_for(kRunsNeeded, from);
         threads *= 2) {
      // There must be room in flight for the gain.
      const double more = fill(from, filling_load(link_, carried, threads, kQueueTime + kQueueTime / 2));
      if (more < limits::kGainOfMoreThreads * carried) break;
      carried = more;
    }
  }

  // Heavy loss can stall every later run, so it is proved first, at a rate that any link carries.
  void measure_heavy_loss() {
    constexpr double kSlowestLinkBytesPerS = 250e3;
    const Load trickle = gentle_load(link_, kSlowestLinkBytesPerS, PacketSize::kSmall);
    for (const RunEnd from : {RunEnd::kClient, RunEnd::kServer}) run({LinkStage::kLoss, from, trickle, 0, kLossTime});
  }

  void measure_loss(RunEnd from) {
    const double capacity = rate_of(best_run(from));
    PacketSize packets = PacketSize::kFull;
    for (unsigned runs = 0; runs < kMostLossRuns; ++runs) {
      Load load = gentle_load(link_, capacity, packets);
      // Where no resends are counted, only a packet that is alone shows its loss, by its wait.
      if (!result_.runs[best_run(from)].step()->health_at(from).loss) load.depth = 1;
      if (run({LinkStage::kLoss, from, load, 0, kLossTime}) == nullptr) return;
      const std::optional<PacketLoss> loss = loss_evidence(result_, from).loss;
      if (!loss || loss->is_notable() || (loss->lost == 0 && loss->sent >= kEnoughPackets)) return;
      if (runs > 0 && !has_time_for(1, from)) return;
      const bool is_slow = *gentle_load(link_, capacity, PacketSize::kFull).ops_per_s < kEnoughPackets;
      packets = is_slow && loss->sent < kEnoughPackets ? PacketSize::kSmall : PacketSize::kFull;
    }
  }

  // A sender that overfills a shallow queue spends its time recovering. With less in flight it may fit.
  void try_shallower_queues(RunEnd from) {
    for (size_t last = best_run(from); !is_at_line_rate(from); last = loads_.size() - 1) {
      const StepResult* const step = result_.runs[last].step();
      const std::optional<Load> load = shallower_load(link_, rate_of(best_run(from)), loads_[last]);
      if (step == nullptr || !step->lost_packets() || !load) return;
      // A rate that the overfilling crippled must not be the answer, even if that costs the curve its time.
      if (!has_time_for(1, from) && !was_crippled(*result_.runs[best_run(from)].step())) return;
      if (fill(from, *load) == 0) return;
    }
  }

  // A host's pause can only lower a rate, so the best rate stands once it is steady and another run has come near it.
  void repeat_until_settled(RunEnd from) {
    for (unsigned repeats = 0; repeats < kMostRepeats && !is_at_line_rate(from) && has_time_for(1, from); ++repeats) {
      const std::vector<size_t> ranked = ranked_capacity_runs(result_, from);
      const auto is_near_best = [&](size_t run) { return rate_of(run) >= kAgreement * rate_of(ranked.front()); };
      // A load that fits a shallow queue suffers most from such pauses, and so has the most to gain.
      const auto lost_none = [&](size_t run) { return !result_.runs[run].step()->lost_packets(); };
      const auto fitted = std::ranges::find_if(ranked, lost_none);
      const size_t hopeful = fitted == ranked.end() ? ranked.front() : *fitted;
      if (ranked.size() > 1 && is_near_best(ranked[1]) && is_near_best(hopeful) &&
          is_steady(*result_.runs[ranked.front()].step()))
        return;
      // A rate that the CPUs limit never settles, so more repeats would not help.
      if (repeats > 1 && find_bottleneck(result_, from, std::nullopt).cause != Bottleneck::kLink) return;
      fill(from, Load(loads_[repeats % 2 == 0 ? hopeful : ranked.front()]));
    }
  }

  void measure_curve() {
    const std::vector<size_t> ranked = ranked_capacity_runs(result_, RunEnd::kClient);
    if (ranked.empty() || shows_loss(result_)) return;
    const auto left = static_cast<Nanos>(static_cast<double>(stretched(kCurveEnds) - rig_.elapsed()) / stretch_);
    const Nanos step = std::min(left / kStepsOfSweep, kLongestCurveStep);
    if (step < kShortestCurveStep) return;
    // Of the loads that fill the link, the one with the fewest threads, and if possible one that lost nothing.
    const auto cost = [&](size_t index) {
      return std::tuple(limits::kGainOfMoreThreads * rate_of(index) < rate_of(ranked.front()),
                        result_.runs[index].step()->lost_packets(), loads_[index].threads);
    };
    run({LinkStage::kCurve, RunEnd::kClient, loads_[std::ranges::min(ranked, {}, cost)], kCapacityWarmup / 2, step});
  }

  LinkRig& rig_;
  const LinkResult& result_;
  LinkTraits link_;
  double stretch_ = 1;
  std::vector<Load> loads_;  // Of each run.
  Nanos last_run_took_ = 0;  // Of the runs of one step, to foresee how long the next will take.
};

}  // namespace

void measure_link(LinkRig& rig, const LinkResult& result) { Stages(rig, result).run_all(); }

}  // namespace rackgauge::link
