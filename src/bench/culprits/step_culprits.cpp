#include "bench/culprits/step_culprits.h"

#include <algorithm>

namespace rackgauge {
namespace {

constexpr size_t kMostStepCulprits = 1024;
constexpr Nanos kMostCulpritTime = std::numeric_limits<Nanos>::max() / 4;
constexpr Nanos kFairPartOfLostTime = 4;

// Keeps the spans in order and apart, whatever a peer sent.
void append_span(std::vector<TakenSpan>& spans, TakenSpan span) {
  if (!spans.empty()) span.start = std::max(span.start, spans.back().end);
  if (span.end > span.start) spans.push_back(span);
}

}  // namespace

StepCulprits::StepCulprits(const BothEnds<EndCulprits>& ends, size_t clients_offering, size_t workers, bool one_kernel)
    : spans_(workers),
      reasons_{ends.client.reason, ends.server.reason},
      lost_records_(ends.client.lost_records + ends.server.lost_records) {
  for (size_t worker = 0; worker < workers; ++worker) {
    const bool from_client = worker < clients_offering;
    const size_t place = from_client ? worker : worker - clients_offering;
    for (const auto& [name, end] : kRunEnds) {
      const bool is_client = end == RunEnd::kClient;
      const std::vector<WorkerCulprits>& found = is_client == from_client ? ends[end].offering : ends[end].answering;
      const std::optional<int> other = (is_client ? ends.server : ends.client).pid;
      if (place < found.size()) add_worker(worker, end, found[place], one_kernel ? other : std::nullopt);
    }
  }
}

std::optional<size_t> StepCulprits::merge(const Culprit& culprit) {
  const auto known = std::ranges::find_if(all_, [&](const Culprit& each) { return each.is_same_as(culprit); });
  if (known == all_.end()) {
    if (all_.size() == kMostStepCulprits) return std::nullopt;
    all_.push_back(culprit);
    return all_.size() - 1;
  }
  known->time = std::min(known->time + culprit.time, kMostCulpritTime);
  if (!known->pid) std::tie(known->name, known->pid) = std::tie(culprit.name, culprit.pid);
  known->processes += culprit.processes;
  for (const unsigned cpu : culprit.cpus) {
    const auto place = std::ranges::lower_bound(known->cpus, cpu);
    if (place == known->cpus.end() || *place != cpu) known->cpus.insert(place, cpu);
  }
  return known - all_.begin();
}

void StepCulprits::add_worker(size_t worker, RunEnd end, const WorkerCulprits& found,
                              std::optional<int> other_ends_pid) {
  std::vector<std::optional<size_t>> places;
  for (Culprit culprit : found.culprits) {
    culprit.end = end;
    culprit.share = 0;
    if (!culprit.own && culprit.pid && culprit.pid == other_ends_pid && culprit.processes == 0)
      culprit.own = OwnProcess::kOtherEnd;
    places.push_back(merge(culprit));
  }
  for (const TakenSpan& span : found.spans()) {
    if (const std::optional<size_t> place = places[span.culprit])
      append_span(spans_[worker][end], {span.start, span.end, *place});
  }
}

void StepCulprits::add_turn(const StepCulprits& later, Nanos offset) {
  std::vector<std::optional<size_t>> places;
  places.reserve(later.all_.size());
  for (const Culprit& culprit : later.all_) places.push_back(merge(culprit));
  for (size_t worker = 0; worker < spans_.size(); ++worker) {
    for (const auto& [name, end] : kRunEnds) {
      for (const TakenSpan& span : later.spans_of(worker, end)) {
        if (const std::optional<size_t> place = places[span.culprit])
          append_span(spans_[worker][end], {span.start + offset, span.end + offset, *place});
      }
    }
  }
  lost_records_ += later.lost_records_;
}

void StepCulprits::doubt_own_workers(RunEnd end) {
  for (Culprit& culprit : all_) {
    if (culprit.end == end && !culprit.reason.empty()) culprit.own.reset();
  }
}

std::span<const TakenSpan> StepCulprits::spans_of(size_t worker, RunEnd end) const {
  return worker < spans_.size() ? spans_[worker][end] : std::span<const TakenSpan>();
}

std::optional<Culprit> StepCulprits::main_culprit(RunEnd end, std::initializer_list<CulpritKind> kinds,
                                                  Nanos lost) const {
  const Culprit* first = nullptr;
  for (const Culprit& culprit : all_) {
    // A worker waits for an interrupt's thread as it does for any process.
    const CulpritKind kind = culprit.pid ? CulpritKind::kProcess : culprit.kind;
    if (culprit.end != end || std::ranges::count(kinds, kind) == 0) continue;
    // Lost time leaves out our own workers' waits for each other.
    if (culprit.own && culprit.reason.empty()) continue;
    if (first == nullptr || culprit.time > first->time) first = &culprit;
  }
  if (first == nullptr || first->time < lost / kFairPartOfLostTime) return std::nullopt;
  Culprit main = *first;
  main.own.reset();
  return main;
}

}  // namespace rackgauge
