#include "load/worker_pool.h"

#include <sys/prctl.h>

#include <system_error>

namespace rackgauge {
namespace {

constexpr Nanos kLead = 200 * kMicrosecond;
constexpr Nanos kLeadPerYieldingWorker = 20 * kMicrosecond;

}  // namespace

Nanos WorkerBarrier::arrive(const RealTime& time, const Signals& signals, WaitMode wait) {
  if (++arrived_ == workers_) {
    const Nanos lead =
        std::max(kLead + (signals.must_yield(wait) ? workers_ * kLeadPerYieldingWorker : 0), earliest_.remaining());
    start_ = {.on_clock = time.now() + lead, .monotonic = monotonic_ns() + lead, .since_epoch = unix_ns() + lead};
    const std::scoped_lock lock(mutex_);
    open_.store(true, std::memory_order_release);
    opened_.notify_all();
  }
  while (!signals.stopping()) {
    if (const std::optional<Start> agreed = start()) return agreed->on_clock;
    wait == WaitMode::kSleep ? sleep_until_open() : RealTime::yield();
  }
  return time.now();
}

void WorkerBarrier::sleep_until_open() {
  std::unique_lock lock(mutex_);
  opened_.wait_for(lock, std::chrono::nanoseconds(kLongestSleep), [this] { return start().has_value(); });
}

void WorkerPool::start(const Topology& topology, const CpuList& cpus, const std::function<void(unsigned)>& work) {
  running_ = cpus.size();
  const auto thread_main = [this, &topology, work](unsigned index, unsigned cpu) {
    try {
      topology.pin_this_thread(cpu);
      // By default the kernel may let any sleep run 50 us over.
      prctl(PR_SET_TIMERSLACK, 1);
      work(index);
    } catch (const std::exception&) {
      report(std::current_exception());
    }
    if (--running_ == 0) ended_.set();
    // A thread's kernel counters vanish when it exits, so it stays until they have been read.
    dismissed_.wait(false);
  };
  try {
    for (unsigned index = 0; index < cpus.size(); ++index) threads_.emplace_back(thread_main, index, cpus[index]);
  } catch (const std::system_error& error) {
    report(std::make_exception_ptr(
        Error(fmt::format("cannot start worker {} of {}: {}", threads_.size() + 1, cpus.size(), error.what()),
              "use fewer threads, or raise the limits on processes and memory (ulimit -u, ulimit -v)")));
  }
}

void WorkerPool::stop() {
  signals_.stop = true;
  dismissed_ = true;
  dismissed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

std::optional<Error> WorkerPool::first_fault() const {
  const std::scoped_lock lock(fault_mutex_);
  try {
    if (fault_) std::rethrow_exception(fault_);
  } catch (const std::exception& exception) {
    return as_error(exception);
  }
  return std::nullopt;
}

void WorkerPool::report(std::exception_ptr fault) {
  const std::scoped_lock lock(fault_mutex_);
  if (!fault_) fault_ = std::move(fault);
  signals_.stop = true;
  ended_.set();
}

}  // namespace rackgauge
