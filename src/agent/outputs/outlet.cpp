#include "agent/outputs/outlet.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/text.h"

namespace rackgauge::agent {
namespace {

constexpr Nanos kFirstPause = 250 * kMillisecond;
constexpr Nanos kLongestPause = 30 * kSecond;
constexpr Nanos kLongestAskedPause = 5 * kMinute;
// Three outlets must end within the unit's TimeoutStopSec.
constexpr std::chrono::seconds kTimeToDrain(2);

}  // namespace

struct Outlet::Shared {
  void run() {
    std::unique_lock lock(mutex);
    Nanos pause = kFirstPause;
    while (!stopping || !queue.empty()) {
      if (queue.empty()) {
        changed.wait(lock);
        continue;
      }
      Round round = std::move(queue.front());
      queue.pop_front();
      is_delivering = true;
      lock.unlock();
      const Delivery delivery = deliver(round);
      if (delivery.problem != problem)
        log(fmt::format("{}: {}", name, delivery.problem.empty() ? "works again" : delivery.problem));
      problem = delivery.problem;
      lock.lock();
      is_delivering = false;
      if (problem.empty()) pause = kFirstPause;
      if (!delivery.retry_after) {
        ++(problem.empty() ? counts.sent : counts.dropped);
        continue;
      }
      queue.push_front(std::move(round));
      if (stopping) break;
      trim();
      const Nanos wait = std::clamp(*delivery.retry_after, pause, kLongestAskedPause);
      changed.wait_for(lock, std::chrono::nanoseconds(wait), [&] { return stopping; });
      pause = std::min(2 * pause, kLongestPause);
    }
    ended = true;
    changed.notify_all();
  }

  void trim() {
    for (; queue.size() > capacity; queue.pop_front()) ++counts.dropped;
  }

  std::string name;
  size_t capacity = 0;
  Deliver deliver;
  Log log;
  std::string problem;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Round> queue;
  Counts counts;
  bool is_delivering = false;
  bool stopping = false;
  bool ended = false;
};

Outlet::Outlet(std::string name, size_t capacity, Deliver deliver, Log log) : shared_(std::make_shared<Shared>()) {
  shared_->name = std::move(name);
  shared_->capacity = capacity;
  shared_->deliver = std::move(deliver);
  shared_->log = std::move(log);
  thread_ = std::thread([shared = shared_] { shared->run(); });
}

Outlet::~Outlet() {
  std::unique_lock lock(shared_->mutex);
  shared_->stopping = true;
  shared_->changed.notify_all();
  shared_->changed.wait_for(lock, kTimeToDrain, [&] { return shared_->ended; }) ? thread_.join() : thread_.detach();
  if (const size_t left = shared_->queue.size() + (shared_->is_delivering ? 1 : 0); left > 0)
    shared_->log(fmt::format("warning: {}: {} did not go out before the end", shared_->name, counted(left, "sample")));
}

void Outlet::add(const Round& round) {
  if (std::ranges::all_of(round, [](const auto& sample) { return sample->state == sources::State::kAbsent; })) return;
  const std::scoped_lock lock(shared_->mutex);
  shared_->queue.push_back(round);
  shared_->trim();
  shared_->changed.notify_all();
}

Outlet::Counts Outlet::counts() const {
  const std::scoped_lock lock(shared_->mutex);
  return {shared_->counts.sent, shared_->counts.dropped, shared_->queue.size()};
}

const std::string& Outlet::name() const { return shared_->name; }

}  // namespace rackgauge::agent
