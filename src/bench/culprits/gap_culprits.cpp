#include "bench/culprits/gap_culprits.h"

#include <numeric>

#include "bench/culprits/wait_parts.h"

namespace rackgauge {
namespace {

// Waking an idle CPU counts as a wait for it, and can take this long.
constexpr Nanos kLongestWakeUp = 200 * kMicrosecond;
// A worker does not read how much of a shorter gap it waited.
constexpr Nanos kShortestKnownWait = 20 * kMicrosecond;
// Longer than a time slice.
constexpr Nanos kClearThrottle = 5 * kMillisecond;
constexpr Nanos kStealTick = 10 * kMillisecond;
constexpr Nanos kShortestSteal = 50 * kMicrosecond;
// A process that had this share of the recorded waits is taken to have had those whose records are gone.
constexpr double kShareOfASoleCulprit = 0.9;

Nanos time_within(const Span& window, Nanos start, Nanos end) {
  return std::max<Nanos>(std::min(end, window.end) - std::max(start, window.start), 0);
}

// For what is known only as a sum over the step.
Nanos window_part_of(Nanos time, const CpuEvidence& evidence) {
  if (evidence.window.length() >= evidence.length) return time;
  return std::llround(static_cast<double>(time) * to_seconds(evidence.window.length()) / to_seconds(evidence.length));
}

Culprit process_culprit(const Occupant& occupant, const CpuEvidence& evidence) {
  // The kernel's threads for softirqs and for threaded handlers do an interrupt's work, and cannot be stopped.
  const bool serves_interrupts = occupant.name.starts_with("ksoftirqd/") || occupant.name.starts_with("irq/");
  return {.kind = serves_interrupts ? CulpritKind::kInterrupt : CulpritKind::kProcess,
          .name = occupant.name,
          .pid = occupant.pid,
          .processes = occupant.processes,
          .own = occupant.pid == evidence.own_pid && occupant.processes == 0 ? std::optional(OwnProcess::kThisEnd)
                                                                             : std::nullopt,
          .reason = occupant.name.empty() ? "its name was not recorded, and /proc does not show it" : ""};
}

Culprit quota_culprit(const CpuEvidence& evidence) {
  return {.kind = CulpritKind::kQuota, .name = evidence.throttling.cgroup};
}

Culprit hypervisor_culprit() { return {.kind = CulpritKind::kHypervisor, .name = "steal"}; }

// Keeps the culprits that took longest, and their spans.
WorkerCulprits packed(std::vector<Culprit> culprits, std::vector<TakenSpan> spans, unsigned cpu) {
  std::vector<size_t> order(culprits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return culprits[index].time; });
  WorkerCulprits worker;
  std::vector<std::optional<size_t>> places(culprits.size());
  for (const size_t index : order) {
    if (culprits[index].time <= 0 || worker.culprits.size() == WorkerCulprits::kMost) break;
    places[index] = worker.culprits.size();
    worker.culprits.emplace_back(std::move(culprits[index])).cpus = {cpu};
  }
  std::ranges::sort(spans, {}, &TakenSpan::start);
  for (const auto& [start, end, culprit] : spans) {
    if (const std::optional<size_t> place = places[culprit]) worker.add_span({start, end, *place});
  }
  return worker;
}

// For each occupant, the share of its kept occupations that lies in the window.
std::vector<double> shares_within(const Occupancy& occupancy, const Span& window) {
  std::vector<double> shares(occupancy.occupants.size());
  std::vector<double> totals(shares.size());
  for (const Occupation& each : occupancy.occupations) {
    const double inside = to_seconds(time_within(window, each.start, each.end)) / to_seconds(each.length());
    for (const auto& [occupant, time] : each.parts) {
      if (time == 0) continue;
      shares[occupant] += inside * to_seconds(time + occupancy.sample_period);
      totals[occupant] += to_seconds(time + occupancy.sample_period);
    }
  }
  std::ranges::transform(shares, totals, shares.begin(),
                         [](double part, double all) { return all > 0 ? part / all : 0; });
  return shares;
}

class GapJoin {
 public:
  GapJoin(const Gaps& gaps, const CpuEvidence& evidence) : gaps_(gaps), evidence_(evidence) {
    if (evidence.occupancy != nullptr) {
      for (const Occupant& occupant : evidence.occupancy->occupants)
        culprits_.push_back(process_culprit(occupant, evidence));
    }
    for (const Span& span : gaps.spans) {
      // Only the end of a gap can be a wait for the CPU: a sleep or a stop comes first.
      const Nanos wait = span.off_cpu ? span.length() * span.queued_percent.value_or(100) / 100 : 0;
      OpenGap& gap = open_.emplace_back(OpenGap{span, span.end - wait});
      if (evidence.occupancy != nullptr) gap.parts = parts_of_wait(*evidence.occupancy, gap.waiting_from, span.end);
      for (const WaitPart& part : gap.parts) gap.occupied += part.end - part.start;
    }
  }

  WorkerCulprits find() && {
    blame_quota();
    blame_processes();
    blame_interrupt();
    blame_hypervisor();
    return packed(std::move(culprits_), std::move(spans_), evidence_.cpu);
  }

 private:
  struct OpenGap {
    Nanos wait() const { return span.end - waiting_from; }
    bool is_mostly_occupied() const { return 2 * occupied > span.length(); }

    Span span;
    Nanos waiting_from;
    std::vector<WaitPart> parts;
    Nanos occupied = 0;  // By those parts.
    bool is_taken = false;
  };

  size_t add(Culprit culprit) {
    culprits_.push_back(std::move(culprit));
    return culprits_.size() - 1;
  }

  void charge(const TakenSpan& span) {
    if (span.end <= span.start) return;
    culprits_[span.culprit].time += time_within(evidence_.window, span.start, span.end);
    spans_.push_back(span);
  }

  void give(OpenGap& gap, size_t culprit) {
    charge({gap.span.start, gap.span.end, culprit});
    gap.is_taken = true;
  }

  void close_taken_gaps() {
    std::erase_if(open_, [](const OpenGap& gap) { return gap.is_taken; });
  }

  // A cgroup is throttled once in a period, until that ends. Whatever ran meanwhile was only a bystander.
  void blame_quota() {
    const auto& [cgroup, time, periods] = evidence_.throttling;
    if (time <= 0 || periods == 0) return;
    const Nanos shortest = std::min(time / static_cast<Nanos>(periods * evidence_.workers) / 4, kClearThrottle);
    std::ranges::stable_sort(open_, std::greater(), [](const OpenGap& gap) {
      return std::pair(!gap.is_mostly_occupied(), gap.span.length());
    });
    const size_t quota = add(quota_culprit(evidence_));
    Nanos budget = time + time / 4;
    uint64_t left = periods;
    for (OpenGap& gap : open_) {
      if (left == 0 || !gap.span.off_cpu || gap.span.length() < shortest || gap.span.length() > budget) continue;
      give(gap, quota);
      budget -= gap.span.length();
      --left;
    }
    close_taken_gaps();
  }

  // A part of a gap's wait in which no record shows anyone.
  struct UnrecordedWait {
    Span span;
    OpenGap* gap;
  };

  void blame_processes() {
    const Nanos period = evidence_.occupancy != nullptr ? evidence_.occupancy->sample_period : 0;
    const bool has_switches = evidence_.occupancy != nullptr && period == 0;
    std::vector<UnrecordedWait> unrecorded;
    // Each sample stands for a period of waiting, of which its own wait may be only a part.
    std::vector<Nanos> unspent(culprits_.size());
    for (OpenGap& gap : open_) {
      const bool is_certain = gap.span.queued_percent && gap.wait() > kShortestKnownWait;
      Nanos reached = gap.waiting_from;
      const auto pass_to = [&](Nanos time) {
        if (time > reached && ((is_certain && time - reached > kShortestKnownWait) || evidence_.shared_with))
          unrecorded.push_back({{reached, time}, &gap});
      };
      for (const WaitPart& part : gap.parts) {
        pass_to(part.start);
        charge(part);
        if (is_certain && period > 0) unspent[part.culprit] += part.samples * period - (part.end - part.start);
        reached = part.end;
      }
      pass_to(gap.span.end);
      // A short wait is a wake-up. A long one for nobody may be for an interrupt or the hypervisor.
      const bool is_short_wait = gap.wait() > 0 && gap.span.length() <= kLongestWakeUp;
      gap.is_taken = gap.occupied > 0 || (is_short_wait && (gap.span.queued_percent || !has_switches));
    }
    const auto give_wait = [&](const UnrecordedWait& wait, size_t culprit) {
      charge({wait.span.start, wait.span.end, culprit});
      wait.gap->is_taken = true;
    };
    std::ranges::sort(unrecorded, std::greater(), [](const UnrecordedWait& wait) { return wait.span.length(); });
    std::erase_if(unrecorded, [&](const UnrecordedWait& wait) {
      const auto most = std::ranges::max_element(unspent);
      if (most == unspent.end() || wait.span.length() <= kShortestKnownWait || *most < wait.span.length() / 2)
        return false;
      *most -= wait.span.length();
      give_wait(wait, most - unspent.begin());
      return true;
    });
    // With no sample to vouch for it, a sleeper's short wait may be only its wake-up.
    if (evidence_.workers_sleep && !evidence_.shared_with)
      std::erase_if(unrecorded, [](const UnrecordedWait& wait) { return wait.span.length() <= kLongestWakeUp; });
    if (const std::optional<size_t> culprit = culprit_without_record(unrecorded)) {
      for (const UnrecordedWait& wait : unrecorded) give_wait(wait, *culprit);
    }
    close_taken_gaps();
  }

  std::optional<size_t> culprit_without_record(std::span<const UnrecordedWait> waits) {
    if (evidence_.shared_with) {
      return add(
          {.own = evidence_.shared_with, .reason = evidence_.occupancy == nullptr ? evidence_.unnamed_reason : ""});
    }
    const Occupancy* const occupancy = evidence_.occupancy;
    if (occupancy != nullptr && !occupancy->is_complete) {
      const auto named = std::span(culprits_).first(occupancy->occupants.size());
      const auto first = std::ranges::max_element(named, {}, &Culprit::time);
      double sum = 0;
      for (const Culprit& culprit : named) sum += to_seconds(culprit.time);
      if (sum > 0 && to_seconds(first->time) >= kShareOfASoleCulprit * sum) return first - named.begin();
    } else if (evidence_.unnamed_reason.empty()) {
      return std::nullopt;
    }
    // A virtual CPU that is slow to wake also keeps a worker waiting, but with nothing running there.
    Nanos waited = 0;
    for (const UnrecordedWait& wait : waits) waited += wait.span.length();
    if (evidence_.others_ran < waited / 2) return std::nullopt;
    return add({.reason = evidence_.unnamed_reason.empty() ? "there were too many context switches to keep"
                                                           : evidence_.unnamed_reason});
  }

  void blame_interrupt() {
    if (!evidence_.interrupts) return;
    std::vector<Nanos> lengths(open_.size());
    std::ranges::transform(open_, lengths.begin(), [](const OpenGap& gap) { return gap.span.length(); });
    const auto blamed =
        choose_interrupt(std::move(lengths), gaps_, evidence_.length, evidence_.steal, evidence_.interrupts);
    if (!blamed) return;
    const size_t interrupt = add(
        {.kind = CulpritKind::kInterrupt, .name = blamed->name, .time = window_part_of(blamed->left_out, evidence_)});
    for (OpenGap& gap : open_) {
      if (gap.span.length() >= blamed->shortest && gap.span.length() <= blamed->longest) give(gap, interrupt);
    }
    close_taken_gaps();
  }

  void blame_hypervisor() {
    if (evidence_.steal <= 0) return;
    std::ranges::sort(open_, std::greater(), [](const OpenGap& gap) { return gap.span.length(); });
    const size_t hypervisor = add(hypervisor_culprit());
    Nanos budget = evidence_.steal + kStealTick;
    for (OpenGap& gap : open_) {
      if (gap.span.length() < kShortestSteal || gap.span.length() > budget) continue;
      give(gap, hypervisor);
      budget -= gap.span.length();
    }
  }

  const Gaps& gaps_;
  const CpuEvidence& evidence_;
  std::vector<OpenGap> open_;      // The gaps that have no culprit yet.
  std::vector<Culprit> culprits_;  // The CPU's occupants come first.
  std::vector<TakenSpan> spans_;
};

}  // namespace

WorkerCulprits find_culprits(const Gaps& gaps, const CpuEvidence& evidence) { return GapJoin(gaps, evidence).find(); }

WorkerCulprits list_cpu_users(const CpuEvidence& evidence) {
  const auto workers = static_cast<Nanos>(evidence.workers);
  std::vector culprits = {quota_culprit(evidence), hypervisor_culprit()};
  culprits[0].time = window_part_of(evidence.throttling.time / workers, evidence);
  culprits[1].time = window_part_of(evidence.steal, evidence);
  if (evidence.occupancy != nullptr) {
    const std::vector<double> shares = shares_within(*evidence.occupancy, evidence.window);
    for (size_t index = 0; const Occupant& occupant : evidence.occupancy->occupants) {
      culprits.emplace_back(process_culprit(occupant, evidence)).time =
          std::llround(static_cast<double>(occupant.ran) * shares[index++]);
    }
  } else {
    culprits.push_back(
        {.time = window_part_of(evidence.others_ran / workers, evidence), .reason = evidence.unnamed_reason});
  }
  return packed(std::move(culprits), {}, evidence.cpu);
}

}  // namespace rackgauge
