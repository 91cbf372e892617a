#include "agent/sampler.h"

#include <sys/timerfd.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>

#include "base/units.h"

namespace rackgauge::agent {
namespace {

using sources::Sample;
using sources::State;

constexpr Nanos kCheckPeriod = 100 * kMillisecond;
// Each of these two is at least twice the source's period.
constexpr Nanos kStaleAfter = kSecond;
constexpr Nanos kInterruptAfter = 5 * kSecond;
constexpr Nanos kLongestPatience = 30 * kSecond;
constexpr std::chrono::milliseconds kTimeToStop(500);
constexpr int kInterrupt = SIGURG;

}  // namespace

struct Slot {
  Slot(const Scheduled& scheduled, const sources::Settings& settings, Nanos start)
      : collector(*scheduled.source, settings),
        period(scheduled.period),
        due(start),
        latest(
            std::make_shared<Sample>(Sample{.source = scheduled.source->name, .reason = "it has not answered yet"})) {}

  Nanos patience(Nanos least) const { return std::clamp(2 * period, least, kLongestPatience); }

  sources::Collector collector;
  Nanos period;
  Nanos due;
  std::shared_ptr<const Sample> latest;
  uint64_t timeouts = 0;
};

struct Lane {
  std::vector<Slot*> slots;
  std::thread thread;
  Round round;
  bool ended = false;
  // While it reads a source:
  Slot* running = nullptr;
  Nanos since = 0;
  Nanos interrupted_at = 0;
  bool declared_stale = false;
};

// A thread that is stuck in the kernel outlives the Sampler, and keeps this.
class Sampler::Shared : public std::enable_shared_from_this<Shared> {
 public:
  Shared(std::span<const Scheduled> schedule, const sources::Settings& settings,
         std::function<void(const Round&)> on_round)
      : on_round_(std::move(on_round)), timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
    if (!timer_.valid()) throw errno_error("cannot make a timer");
    const Nanos start = monotonic_ns();
    for (const Scheduled& scheduled : schedule) slots_.emplace_back(scheduled, settings, start);
  }

  void start() {
    const std::scoped_lock lock(mutex_);
    Lane& lane = start_lane();
    for (Slot& slot : slots_) lane.slots.push_back(&slot);
  }

  // Its timer runs only during a round, so it sleeps unless a source is slow.
  void watch() {
    while (true) {
      uint64_t ticks = 0;
      if (read(timer_.get(), &ticks, sizeof ticks) < 0 && errno != EINTR) return;
      const std::scoped_lock lock(mutex_);
      if (stopping_) return;
      // NOLINTNEXTLINE(modernize-loop-convert): a check may add a lane, which ends the life of every iterator.
      for (size_t index = 0, count = lanes_.size(); index < count; ++index) check(lanes_[index]);
    }
  }

  void stop() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    set_timer(1);
    due_.notify_all();
    for (Lane& lane : lanes_) {
      // What an unfinished round has read is kept.
      if (!lane.round.empty()) on_round_(std::exchange(lane.round, {}));
      if (lane.running != nullptr) pthread_kill(lane.thread.native_handle(), kInterrupt);
    }
    progress_.wait_for(lock, kTimeToStop, [&] { return std::ranges::all_of(lanes_, &Lane::ended); });
    for (Lane& lane : lanes_) lane.ended ? lane.thread.join() : lane.thread.detach();
  }

  Round latest() {
    const std::scoped_lock lock(mutex_);
    Round round(slots_.size());
    std::ranges::transform(slots_, round.begin(), &Slot::latest);
    return round;
  }

  void await_samples(uint64_t count, Nanos limit) {
    std::unique_lock lock(mutex_);
    progress_.wait_for(lock, std::chrono::nanoseconds(limit), [&] {
      return std::ranges::all_of(
          slots_, [&](const Slot& slot) { return slot.latest->costs.samples >= count || slot.timeouts > 0; });
    });
  }

 private:
  // The caller fills it before letting go of the mutex.
  Lane& start_lane() {
    Lane& lane = lanes_.emplace_back();
    try {
      lane.thread = std::thread([self = shared_from_this(), &lane] { self->run(lane); });
    } catch (const std::system_error&) {
      lanes_.pop_back();
      throw;
    }
    return lane;
  }

  void leave_alone(Slot* slow, Lane& lane) try {
    Lane& others = start_lane();
    std::erase(lane.slots, slow);
    others.slots = std::exchange(lane.slots, {slow});
    others.round = std::exchange(lane.round, {});
  } catch (const std::system_error&) {
    // Without a further thread the others wait, until a later check gets one or interrupts the slow source.
  }

  void set_timer(Nanos period) const {
    const itimerspec setting{to_timespec(period), to_timespec(period)};
    timerfd_settime(timer_.get(), 0, &setting, nullptr);
  }

  void run(Lane& lane) {
    std::unique_lock lock(mutex_);
    while (!stopping_ && !lane.slots.empty()) {
      const Nanos due = (*std::ranges::min_element(lane.slots, {}, &Slot::due))->due;
      const Nanos now = monotonic_ns();
      if (due > now && lane.round.empty()) {
        due_.wait_for(lock, std::chrono::nanoseconds(due - now));
        continue;
      }
      if (busy_lanes_++ == 0) set_timer(kCheckPeriod);
      const auto is_due = [&](const Slot* slot) { return slot->due <= now; };
      for (auto next = lane.slots.begin(); !stopping_ && next != lane.slots.end();) {
        if (is_due(*next)) collect(lane, **next, lock);
        // The watchdog may have taken the others away meanwhile.
        next = std::ranges::find_if(lane.slots, is_due);
      }
      if (stopping_) break;
      if (--busy_lanes_ == 0) set_timer(0);
      if (!lane.round.empty()) on_round_(std::exchange(lane.round, {}));
      progress_.notify_all();
    }
    lane.ended = true;
    progress_.notify_all();
  }

  void collect(Lane& lane, Slot& slot, std::unique_lock<std::mutex>& lock) {
    lane.running = &slot;
    lane.since = monotonic_ns();
    lane.interrupted_at = 0;
    lane.declared_stale = false;
    lock.unlock();
    const auto sample = std::make_shared<Sample>(slot.collector.collect());
    lock.lock();
    lane.running = nullptr;
    // Missed periods are skipped, and the sources stay in step.
    slot.due += ((monotonic_ns() - slot.due) / slot.period + 1) * slot.period;
    if (lane.interrupted_at != 0) return;
    sample->costs.errors += slot.timeouts;
    lane.round.push_back(slot.latest = sample);
  }

  void check(Lane& lane) {
    Slot* const slot = lane.running;
    const Nanos now = monotonic_ns();
    if (slot == nullptr || now - lane.since < kCheckPeriod / 2) return;
    if (lane.slots.size() > 1) leave_alone(slot, lane);
    if (!lane.declared_stale && now - lane.since >= slot->patience(kStaleAfter)) {
      lane.declared_stale = true;
      declare_stale(*slot);
    }
    // That ends most waits in the kernel, so that the source can be tried afresh.
    if (now - std::max(lane.since, lane.interrupted_at) >= slot->patience(kInterruptAfter)) {
      lane.interrupted_at = now;
      pthread_kill(lane.thread.native_handle(), kInterrupt);
    }
  }

  void declare_stale(Slot& slot) {
    Sample stale{.source = slot.latest->source,
                 .state = State::kStale,
                 .reason = fmt::format("it has not answered within {}", format_time(slot.patience(kStaleAfter))),
                 .monotonic_ns = monotonic_ns(),
                 .unix_ns = unix_ns(),
                 .costs = slot.latest->costs};
    ++stale.costs.errors;
    ++slot.timeouts;
    slot.latest = std::make_shared<Sample>(std::move(stale));
    on_round_({slot.latest});
    progress_.notify_all();
  }

  std::function<void(const Round&)> on_round_;
  Fd timer_;
  std::mutex mutex_;
  std::condition_variable due_;
  std::condition_variable progress_;
  std::deque<Slot> slots_;
  std::deque<Lane> lanes_;
  size_t busy_lanes_ = 0;
  bool stopping_ = false;
};

Sampler::Sampler(std::span<const Scheduled> schedule, const sources::Settings& settings,
                 std::function<void(const Round&)> on_round)
    : shared_(std::make_shared<Shared>(schedule, settings, std::move(on_round))) {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(kInterrupt, &action, nullptr);
  shared_->start();
  try {
    watchdog_ = std::thread([this] { shared_->watch(); });
  } catch (const std::system_error&) {
    shared_->stop();
    throw;
  }
}

Sampler::~Sampler() {
  shared_->stop();
  watchdog_.join();
}

Round Sampler::latest() const { return shared_->latest(); }

void Sampler::await_samples(uint64_t count, Nanos limit) const { shared_->await_samples(count, limit); }

}  // namespace rackgauge::agent
