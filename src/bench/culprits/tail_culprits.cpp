#include "bench/culprits/tail_culprits.h"

#include <map>

namespace rackgauge {
namespace {

constexpr size_t kMostTailCulprits = 10;
constexpr double kLeastCulpritShare = 0.001;

// Every tail is someone's doing, even on a quiet host. A culprit is named if it took 1% of the window, the least that
// can move a p99, and more than a time slice or two. Steal is counted in ticks of 10 ms.
bool took_enough(const Culprit& culprit, Nanos window) {
  constexpr Nanos kLeast = 10 * kMillisecond;
  constexpr Nanos kAlwaysEnough = 30 * kMillisecond;
  if (culprit.kind == CulpritKind::kHypervisor) return culprit.time >= kAlwaysEnough;
  return culprit.time >= std::clamp(window / 100, kLeast, kAlwaysEnough);
}

// Hands over the parts of the spans that lie between those times.
void for_each_taken(std::span<const TakenSpan> spans, Nanos start, Nanos end, auto take) {
  for (auto span = std::ranges::upper_bound(spans, start, {}, &TakenSpan::end);
       span != spans.end() && span->start < end; ++span)
    take(TakenSpan{std::max(span->start, start), std::min(span->end, end), span->culprit});
}

std::optional<RunEnd> end_to_blame(Cause cause) {
  if (cause == Cause::kClient) return RunEnd::kClient;
  return cause == Cause::kServer ? std::optional(RunEnd::kServer) : std::nullopt;
}

// The integral of a weight that changes in steps.
class WeightedTime {
 public:
  explicit WeightedTime(std::vector<std::pair<Nanos, double>> changes) {
    std::ranges::sort(changes);
    for (const auto& [time, change] : changes)
      steps_.push_back({time, (steps_.empty() ? 0 : steps_.back().weight) + change, until(time)});
  }

  double until(Nanos time) const {
    const auto next = std::ranges::upper_bound(steps_, time, {}, &Step::start);
    if (next == steps_.begin()) return 0;
    return next[-1].before + next[-1].weight * static_cast<double>(time - next[-1].start);
  }

 private:
  struct Step {
    Nanos start;
    double weight;
    double before;
  };

  std::vector<Step> steps_;
};

}  // namespace

void TailCulprits::charge(Nanos start, Nanos end, double weight) {
  if (end > start && weight > 0) weight_changes_.insert(weight_changes_.end(), {{start, weight}, {end, -weight}});
}

void TailCulprits::end_worker(unsigned worker, const StallTimeline& timeline) {
  const WeightedTime weighted(std::exchange(weight_changes_, {}));
  for (const BlamedSpan& stall : timeline.pieces()) {
    const std::optional<RunEnd> end = end_to_blame(stall.cause);
    if (!end) continue;
    for_each_taken(found_.spans_of(worker, *end), stall.span.start, stall.span.end, [&](const TakenSpan& part) {
      times_[part.culprit] += weighted.until(part.end) - weighted.until(part.start);
    });
  }
}

void TailCulprits::conclude(double total, Nanos window, Tail& tail) const {
  std::vector<Culprit> culprits = found_.all();
  for (size_t index = 0; index < culprits.size(); ++index)
    culprits[index].share = std::fmin(std::fmax(times_[index] / total, 0), 1);
  for (TailStall& stall : tail.stalls) {
    const std::optional<RunEnd> end = end_to_blame(stall.cause);
    if (!end || !stall.worker) continue;
    std::map<size_t, Nanos> taken;
    for_each_taken(found_.spans_of(*stall.worker, *end), stall.start, stall.start + stall.length,
                   [&](const TakenSpan& part) { taken[part.culprit] += part.end - part.start; });
    const auto most = std::ranges::max_element(taken, {}, [](const auto& entry) { return entry.second; });
    if (most != taken.end() && most->second >= stall.length / 4) stall.culprit = culprit_name(culprits[most->first]);
  }
  std::erase_if(culprits, [&](const Culprit& culprit) {
    return culprit.share < kLeastCulpritShare || !took_enough(culprit, window);
  });
  std::ranges::stable_sort(culprits, std::greater(), &Culprit::share);
  tail.culprits.assign(culprits.begin(),
                       culprits.begin() + std::min<ptrdiff_t>(std::ssize(culprits), kMostTailCulprits));
  tail.lost_switch_records = found_.lost_records();
  for (const auto& [name, end] : kRunEnds) {
    if (!found_.reasons()[end].empty())
      tail.reasons.emplace_back(std::string(name) + "_culprits", found_.reasons()[end]);
  }
}

}  // namespace rackgauge
