#include "agent/outputs/exporter.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>

#include "agent/outputs/backoff.h"
#include "agent/outputs/problem_log.h"

namespace rackgauge::agent {
namespace {

// Three exporters must end within the unit's TimeoutStopSec.
constexpr std::chrono::seconds kTimeToDrain(2);

}  // namespace

struct Exporter::Shared {
  void run() {
    std::unique_lock lock(mutex);
    Backoff backoff(std::random_device{}());
    while (!stopping || !queue.empty()) {
      if (queue.empty()) {
        changed.wait(lock);
        continue;
      }
      SampleBatch batch = std::move(queue.front());
      queue.pop_front();
      is_sending = true;
      lock.unlock();
      const ExportResult sent = send(batch);
      lock.lock();
      if (abandoned) return;
      report(sent);
      is_sending = false;
      if (!sent.retry_after) {
        backoff.reset();
        ++(sent.problem.empty() ? counts.sent : counts.dropped);
        counts.rejected_points += sent.rejected_points;
        continue;
      }
      queue.push_front(std::move(batch));
      if (stopping) break;
      trim();
      changed.wait_for(lock, std::chrono::nanoseconds(backoff.next(*sent.retry_after)), [&] { return stopping; });
    }
    ended = true;
    changed.notify_all();
  }

  void report(const ExportResult& sent) {
    for (const std::string& line : sent.log_lines) log(line);
    const std::string& problem = sent.problem.empty() ? sent.warning : sent.problem;
    if (problems.should_log(problem, monotonic_ns()))
      log(fmt::format("{}: {}", name, problem.empty() ? "works again" : problem));
  }

  void trim() {
    for (; queue.size() > capacity; queue.pop_front()) ++counts.dropped;
  }

  std::string name;
  size_t capacity = 0;
  ExportFunction send;
  Log log;
  ProblemLog problems;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<SampleBatch> queue;
  Counts counts;
  bool is_sending = false;
  bool stopping = false;
  bool ended = false;
  bool abandoned = false;  // The Exporter has gone, and `log` may have too.
};

Exporter::Exporter(std::string name, size_t capacity, ExportFunction send, Log log)
    : shared_(new Shared{std::move(name), capacity, std::move(send), std::move(log)}),
      thread_([shared = shared_] { shared->run(); }) {}

Exporter::~Exporter() {
  std::unique_lock lock(shared_->mutex);
  shared_->stopping = true;
  shared_->changed.notify_all();
  shared_->changed.wait_for(lock, kTimeToDrain, [&] { return shared_->ended; }) ? thread_.join() : thread_.detach();
  shared_->abandoned = true;
  if (const size_t left = shared_->queue.size() + (shared_->is_sending ? 1 : 0); left > 0)
    shared_->log(fmt::format("warning: {}: {} could not be delivered before the agent stopped", shared_->name,
                             counted(left, "sample")));
}

void Exporter::add(const SampleBatch& batch) {
  if (std::ranges::all_of(batch, [](const auto& sample) { return sample->state == SourceState::kAbsent; })) return;
  const std::scoped_lock lock(shared_->mutex);
  shared_->queue.push_back(batch);
  shared_->trim();
  shared_->changed.notify_all();
}

Exporter::Counts Exporter::counts() const {
  const std::scoped_lock lock(shared_->mutex);
  return {shared_->counts.sent, shared_->counts.dropped, shared_->queue.size(), shared_->counts.rejected_points};
}

const std::string& Exporter::name() const { return shared_->name; }

}  // namespace rackgauge::agent
