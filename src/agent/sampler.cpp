// Workers are the threads that read sources. Each source belongs to exactly one, and is in one of three states:
//
//   shared     The main worker reads it, with all others that are due, and hands their samples on as one batch.
//   isolated   The watchdog found a read that had taken kSlowRead. The blocked thread keeps this source alone, and a
//              new main worker takes over the others and their unfinished batch. After enough quick reads in a row the
//              source is shared again and its thread ends. That number doubles each time, so an erratic source settles.
//   stale      A read has lasted kStaleAfter. The watchdog publishes a sample that says so, and from kInterruptAfter on
//              it signals the thread. The result of an interrupted read is dropped.
//
// A source with a `longest_read` is isolated from the start and for good, and is not stale before that time has passed.
//
// Invariants:
//   - `mutex_` guards everything here. A worker lets go of it only to wait, and to read a source.
//   - There is one main worker until the end, and every other live worker has exactly one source.
//   - A source's due times lie on a grid of its period from one common start, so sources stay in step on any thread.
//   - The watchdog's timer runs only while some worker is busy, so an idle agent has no extra wake-ups.
#include "agent/sampler.h"

#include <sys/timerfd.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <list>
#include <mutex>

#include "base/units.h"

namespace rackgauge::agent {
namespace {

using sources::Sample;

constexpr Nanos kCheckPeriod = 100 * kMillisecond;
constexpr Nanos kSlowRead = kCheckPeriod / 2;
constexpr unsigned kFewestQuickReads = 4;
constexpr unsigned kMostQuickReads = 256;
// These two timeouts grow to twice the source's period, up to kLongestTimeout.
constexpr Nanos kStaleAfter = kSecond;
constexpr Nanos kInterruptAfter = 5 * kSecond;
constexpr Nanos kLongestTimeout = 30 * kSecond;
// A source whose hardware the node has never had is soon tried only every few periods, at most this far apart.
constexpr uint64_t kTriesAtFullRate = 5;
constexpr Nanos kAbsentPeriods = 5;
constexpr Nanos kLongestAbsentPause = 5 * kSecond;
constexpr std::chrono::milliseconds kTimeToStop(500);
constexpr int kInterrupt = SIGURG;

}  // namespace

struct SampledSource {
  SampledSource(const Scheduled& scheduled, size_t place, const sources::Settings& settings, Nanos first_due)
      : collector(*scheduled.source, settings),
        position(place),
        period(scheduled.period),
        longest_read(scheduled.longest_read),
        start(first_due),
        due(first_due),
        latest(std::make_shared<Sample>(
            Sample{.source = scheduled.source->name, .reason = "the source has not answered yet"})) {}

  Nanos timeout(Nanos least) const { return std::max(longest_read, std::clamp(2 * period, least, kLongestTimeout)); }

  sources::Collector collector;
  size_t position;  // In the schedule.
  Nanos period;
  Nanos longest_read;
  Nanos start;
  Nanos due;
  bool was_always_absent = true;
  std::shared_ptr<const Sample> latest;
  uint64_t timeouts = 0;
  unsigned quick_reads = 0;  // In a row.
  unsigned quick_reads_to_rejoin = 0;
};

struct SamplerWorker {
  std::vector<SampledSource*> sources;
  std::thread thread;
  SampleBatch batch;
  bool ended = false;
  // While it reads a source:
  SampledSource* running = nullptr;
  Nanos since = 0;
  Nanos interrupted_at = 0;
  bool declared_stale = false;
};

// A worker that is stuck in the kernel outlives the Sampler, and keeps this alive.
class Sampler::Shared : public std::enable_shared_from_this<Shared> {
 public:
  Shared(std::span<const Scheduled> schedule, const sources::Settings& settings,
         std::function<void(const SampleBatch&)> on_batch)
      : on_batch_(std::move(on_batch)), timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) {
    if (!timer_.valid()) throw errno_error("cannot make a timer");
    const Nanos start = monotonic_ns();
    for (const Scheduled& scheduled : schedule) sources_.emplace_back(scheduled, sources_.size(), settings, start);
  }

  void start() {
    const std::scoped_lock lock(mutex_);
    start_main_worker();
    for (SampledSource& source : sources_) main_->sources.push_back(&source);
    for (SampledSource& source : sources_) {
      if (source.longest_read > 0 && main_->sources.size() > 1) isolate(&source, *main_);
    }
  }

  void run_watchdog() {
    while (true) {
      uint64_t ticks = 0;
      if (read(timer_.get(), &ticks, sizeof ticks) < 0 && errno != EINTR) return;
      const std::scoped_lock lock(mutex_);
      if (stopping_) return;
      for (SamplerWorker& worker : workers_) check(worker);
    }
  }

  void stop() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    set_timer(1);
    due_.notify_all();
    for (SamplerWorker& worker : workers_) {
      // What an unfinished batch has read is kept.
      if (!worker.batch.empty()) on_batch_(std::exchange(worker.batch, {}));
      if (worker.running != nullptr) pthread_kill(worker.thread.native_handle(), kInterrupt);
    }
    progress_.wait_for(lock, kTimeToStop, [&] { return std::ranges::all_of(workers_, &SamplerWorker::ended); });
    for (SamplerWorker& worker : workers_) worker.ended ? worker.thread.join() : worker.thread.detach();
  }

  SampleBatch latest() {
    const std::scoped_lock lock(mutex_);
    SampleBatch batch(sources_.size());
    std::ranges::transform(sources_, batch.begin(), &SampledSource::latest);
    return batch;
  }

  void await_samples(uint64_t count, Nanos limit) {
    std::unique_lock lock(mutex_);
    progress_.wait_for(lock, std::chrono::nanoseconds(limit), [&] {
      return std::ranges::all_of(sources_, [&](const SampledSource& source) {
        return source.latest->costs.samples >= count || source.timeouts > 0;
      });
    });
  }

 private:
  // The caller gives it its sources before letting go of the mutex.
  void start_main_worker() {
    workers_.remove_if([](SamplerWorker& worker) {
      if (worker.ended) worker.thread.join();
      return worker.ended;
    });
    SamplerWorker& worker = workers_.emplace_back();
    try {
      worker.thread = std::thread([self = shared_from_this(), &worker] { self->run(worker); });
    } catch (const std::system_error&) {
      workers_.pop_back();
      throw;
    }
    main_ = &worker;
  }

  void isolate(SampledSource* slow, SamplerWorker& blocked) try {
    start_main_worker();
    std::erase(blocked.sources, slow);
    main_->sources = std::exchange(blocked.sources, {slow});
    main_->batch = std::exchange(blocked.batch, {});
    slow->quick_reads_to_rejoin = std::clamp(2 * slow->quick_reads_to_rejoin, kFewestQuickReads, kMostQuickReads);
  } catch (const std::system_error&) {
    // Without a further thread the others wait, until a later check gets one or interrupts the slow source.
  }

  void rejoin_if_quick(SamplerWorker& isolated) {
    SampledSource* const source = isolated.sources.front();
    if (source->longest_read > 0 || source->quick_reads < source->quick_reads_to_rejoin) return;
    isolated.sources.clear();
    main_->sources.insert(std::ranges::upper_bound(main_->sources, source->position, {}, &SampledSource::position),
                          source);
    due_.notify_all();
  }

  void set_timer(Nanos period) const {
    const itimerspec setting{to_timespec(period), to_timespec(period)};
    timerfd_settime(timer_.get(), 0, &setting, nullptr);
  }

  void run(SamplerWorker& worker) {
    std::unique_lock lock(mutex_);
    while (!stopping_ && !worker.sources.empty()) {
      const Nanos due = (*std::ranges::min_element(worker.sources, {}, &SampledSource::due))->due;
      const Nanos now = monotonic_ns();
      if (due > now && worker.batch.empty()) {
        due_.wait_for(lock, std::chrono::nanoseconds(due - now));
        continue;
      }
      if (busy_workers_++ == 0) set_timer(kCheckPeriod);
      const auto is_due = [&](const SampledSource* source) { return source->due <= now; };
      for (auto next = worker.sources.begin(); !stopping_ && next != worker.sources.end();) {
        if (is_due(*next)) collect(worker, **next, lock);
        // Sources may have left or joined the worker during the read.
        next = std::ranges::find_if(worker.sources, is_due);
      }
      if (stopping_) break;
      if (--busy_workers_ == 0) set_timer(0);
      if (!worker.batch.empty()) on_batch_(std::exchange(worker.batch, {}));
      if (&worker != main_) rejoin_if_quick(worker);
      progress_.notify_all();
    }
    worker.ended = true;
    progress_.notify_all();
  }

  void collect(SamplerWorker& worker, SampledSource& source, std::unique_lock<std::mutex>& lock) {
    worker.running = &source;
    worker.since = monotonic_ns();
    worker.interrupted_at = 0;
    worker.declared_stale = false;
    lock.unlock();
    const auto sample = std::make_shared<Sample>(source.collector.collect());
    lock.lock();
    worker.running = nullptr;
    const Nanos now = monotonic_ns();
    source.quick_reads = now - worker.since < kSlowRead ? source.quick_reads + 1 : 0;
    // Missed periods are skipped.
    source.due += ((now - source.due) / source.period + 1) * source.period;
    source.was_always_absent &= sample->state == SourceState::kAbsent;
    if (source.was_always_absent && sample->costs.samples >= kTriesAtFullRate) {
      const Nanos step = std::clamp<Nanos>(kLongestAbsentPause / source.period, 1, kAbsentPeriods) * source.period;
      source.due += (step - (source.due - source.start) % step) % step;
    }
    if (worker.interrupted_at != 0) return;
    sample->costs.errors += source.timeouts;
    worker.batch.push_back(source.latest = sample);
  }

  void check(SamplerWorker& worker) {
    SampledSource* const source = worker.running;
    const Nanos now = monotonic_ns();
    if (source == nullptr || now - worker.since < kSlowRead) return;
    if (worker.sources.size() > 1) isolate(source, worker);
    if (!worker.declared_stale && now - worker.since >= source->timeout(kStaleAfter)) {
      worker.declared_stale = true;
      declare_stale(*source);
    }
    // A signal ends most waits in the kernel, so that the source can be tried afresh.
    if (now - std::max(worker.since, worker.interrupted_at) >= source->timeout(kInterruptAfter)) {
      worker.interrupted_at = now;
      pthread_kill(worker.thread.native_handle(), kInterrupt);
    }
  }

  void declare_stale(SampledSource& source) {
    Sample stale{
        .source = source.latest->source,
        .state = SourceState::kStale,
        .reason = fmt::format("the source has not answered within {}", format_time(source.timeout(kStaleAfter))),
        .monotonic_ns = monotonic_ns(),
        .unix_ns = unix_ns(),
        .costs = source.latest->costs};
    ++stale.costs.errors;
    ++source.timeouts;
    source.latest = std::make_shared<Sample>(std::move(stale));
    on_batch_({source.latest});
    progress_.notify_all();
  }

  std::function<void(const SampleBatch&)> on_batch_;
  Fd timer_;
  std::mutex mutex_;
  std::condition_variable due_;
  std::condition_variable progress_;
  std::deque<SampledSource> sources_;
  std::list<SamplerWorker> workers_;
  SamplerWorker* main_ = nullptr;
  size_t busy_workers_ = 0;
  bool stopping_ = false;
};

Sampler::Sampler(std::span<const Scheduled> schedule, const sources::Settings& settings,
                 std::function<void(const SampleBatch&)> on_batch)
    : shared_(std::make_shared<Shared>(schedule, settings, std::move(on_batch))) {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(kInterrupt, &action, nullptr);
  shared_->start();
  try {
    watchdog_ = std::thread([this] { shared_->run_watchdog(); });
  } catch (const std::system_error&) {
    shared_->stop();
    throw;
  }
}

Sampler::~Sampler() {
  shared_->stop();
  watchdog_.join();
}

SampleBatch Sampler::latest() const { return shared_->latest(); }

void Sampler::await_samples(uint64_t count, Nanos limit) const { shared_->await_samples(count, limit); }

}  // namespace rackgauge::agent
