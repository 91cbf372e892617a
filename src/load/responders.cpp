#include "load/responders.h"

namespace rackgauge {
namespace {

// Nothing wakes a sleeping responder when its step ends, so every step takes up to this much longer.
constexpr Nanos kLongestWaitForWork = 5 * kMillisecond;
// Idle responders that share a CPU wait longer, so that together they wake no more often than this.
constexpr Nanos kLeastTimeBetweenWakings = 250 * kMicrosecond;

Nanos longest_wait_for_work(const CpuList& cpus) {
  Nanos wait = kLongestWaitForWork;
  for (const unsigned cpu : cpus) wait = std::max(wait, kLeastTimeBetweenWakings * std::ranges::count(cpus, cpu));
  return wait;
}

}  // namespace

Responders::Responders(const Machine& machine, std::vector<std::unique_ptr<Responder>> links, const CpuList& cpus,
                       WaitMode wait, Nanos timeout, bool oversubscribed, ThreadRegistry* observed)
    : clock_(machine.clock),
      gaps_(links.size()),
      links_(std::move(links)),
      wait_(wait),
      longest_sleep_(std::min(longest_wait_for_work(cpus), timeout / 8)),
      pool_(oversubscribed) {
  pool_.start(machine.topology, cpus, [this, observed](unsigned index) {
    GapDetector gaps(GapDetector::capacity_for(observed != nullptr ? links_.size() : 0));
    work(*links_[index], gaps, observed);
    gaps_[index] = gaps.take();
  });
}

void Responders::work(Responder& link, GapDetector& gaps, ThreadRegistry* registry) const {
  constexpr uint32_t kPollsPerClockCheck = 32;
  const bool checks_each_poll = link.polls_by_system_call();
  const Signals& signals = pool_.signals();
  RealTime time{clock_};
  const size_t place = registry != nullptr ? registry->add_this_thread() : 0;
  Nanos next_reading = registry != nullptr ? time.now() + registry->read_own_counters(place) : kNever;
  const auto end_turn = [&](GapDetector::Turn turn) {
    const Nanos now = time.now_unordered();
    gaps.end_turn(time, now, turn, [&] { return link.served(); });
    if (now >= next_reading && registry != nullptr) [[unlikely]]
      next_reading = now + registry->read_own_counters(place);
  };
  gaps.begin(time);
  for (uint32_t polls = 0; !signals.stopping();) {
    const Progress progress = link.serve();
    if (progress == Progress::kFailed) throw Error(*link.fault());
    if (progress == Progress::kMoved) {
      // The clock is read after answering, so that it adds nothing to the latency.
      end_turn(GapDetector::kWorked);
      polls = 0;
    } else if (wait_ == WaitMode::kSleep) {
      link.wait(longest_sleep_);
      gaps.woke(time, longest_sleep_);
    } else if (signals.must_yield(wait_)) {
      RealTime::yield();
      end_turn(GapDetector::kIdle);
    } else {
      RealTime::relax();
      if (checks_each_poll || ++polls % kPollsPerClockCheck == 0) end_turn(GapDetector::kIdle);
    }
  }
  // An adapter acknowledges a message before its worker has seen it, so some may still wait to be counted.
  const Deadline deadline = Deadline::after(kLongestSleep);
  while (link.serve() == Progress::kMoved && !deadline.expired()) {
  }
  if (link.fault()) throw Error(*link.fault());
}

std::vector<std::vector<OpStamps>> Responders::take_stamps() {
  std::vector<std::vector<OpStamps>> stamps;
  stamps.reserve(links_.size());
  for (const auto& link : links_) stamps.push_back(link->take_stamps());
  return stamps;
}

uint64_t Responders::finish() {
  pool_.stop();
  if (const std::optional<Error> fault = pool_.first_fault()) throw Error(*fault);
  uint64_t served = 0;
  for (const auto& link : links_) served += link->served();
  return served;
}

}  // namespace rackgauge
