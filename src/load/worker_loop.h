// The loop that every transport and operation is measured by. It allocates nothing, takes no lock and,
// when it spins, makes no system call for an operation.
//
// A window is open, then draining, then over. While it is open, each pass posts what is due and fits, records the batch
// that the last pass reaped, works out the coming due times, and waits. It closes at its time or its count, and then
// only drains.
//
// Invariants: completed_ <= posted_, and no more than the depth is in flight, apart from overdue datagrams. An
// operation's due time comes from the schedule alone, so a stall delays operations and never moves their due times.
// Every operation that fell due is recorded once: as completed, as lost, or as unsent when the loop ends.
#pragma once

#include "load/due_times.h"
#include "load/load_spec.h"
#include "load/loss_detector.h"
#include "load/overtaken_ops.h"
#include "load/recorder.h"

namespace rackgauge {

// What a worker's loop is connected to. `Time` is RealTime or a test's fake.
template <typename Time>
struct LoopContext {
  Time& time;
  Initiator& link;
  Recorder& recorder;
  const Signals& signals;
  LossDetector* losses = nullptr;  // The same object as `link`, if that can lose operations.
};

template <typename Time, bool kPaced, bool kTimed>
class WorkerLoop {
 public:
  // `first_op` is the number of operations that the link has carried in this step so far.
  WorkerLoop(const LoopContext<Time>& context, const LoadSpec& load, const Schedule& schedule, uint64_t first_op)
      : time_(context.time),
        link_(context.link),
        recorder_(context.recorder),
        signals_(context.signals),
        losses_(context.losses),
        load_(load),
        checks_each_poll_(kTimed && link_.polls_by_system_call()),
        depth_(load.depth),
        first_op_(first_op),
        op_limit_(first_op + std::min(load.ops, kAnyNumberOfOps - first_op)),
        posted_(first_op),
        completed_(first_op),
        // Twice the depth, because a batch is recorded only after its successor has been posted.
        mask_(std::bit_ceil(2 * (load.depth + (losses_ != nullptr ? LossDetector::kMostOverdue : 0))) - 1),
        due_(schedule, first_op, kPaced ? mask_ + 1 : 0),
        posted_at_(kTimed ? mask_ + 1 : 0),
        overtaken_(due_.ring(), posted_at_, first_op) {
    look_ahead();
  }

  WindowOutcome run(Nanos start) {
    start_ = start;
    close_at_ = start + load_.duration;
    recorder_.begin(start);
    link_.expect_back_to_back_posts(!kPaced);
    idle_until(start);
    do {
      const bool was_waiting = awaits_link();
      if (open_) post_or_close();
      if (!was_waiting) last_progress_ = now_;
      // After the post, so that the link does not wait for the bookkeeping.
      record_batch();
      look_ahead();
    } while ((open_ || in_flight() > 0) && await());
    if (losses_ != nullptr) end_wait_for_losses();
    const WindowOutcome result = outcome();
    if constexpr (kTimed) record_unfinished(result.unsent);
    recorder_.end();
    return result;
  }

 private:
  static constexpr uint32_t kPollsPerClockCheck = 64;
  static constexpr Nanos kLongestEarlyWake = 100 * kMicrosecond;

  uint64_t in_flight() const { return posted_ - completed_; }
  bool awaits_link() const { return in_flight() > 0 || refused_; }
  bool has_room() const { return open_ && in_flight() < depth_; }

  // When the oldest operation that has not been posted is due.
  Nanos next_due() const {
    if constexpr (!kPaced) return start_;
    return start_ + due_.of(posted_);
  }

  // Posts all that is due and fits, as one chain.
  void post_or_close() {
    if (now_ >= close_at_) return close();
    const uint64_t limit = std::min(completed_ + depth_, op_limit_);
    const auto wanted = static_cast<uint32_t>(kPaced ? due_.count_due(posted_, limit, now_ - start_) : limit - posted_);
    if (wanted == 0) return;
    const uint32_t taken = link_.post(posted_, wanted);
    refused_ = taken == 0;
    if constexpr (kTimed) stamp_posted(taken);
    posted_ += taken;
    if (posted_ == op_limit_) close();
  }

  // Prepares the rings for all that the next post could take, so that nothing is left to work out when it falls due.
  // Every reaped operation must have been recorded, since its place in the rings may be used again.
  void look_ahead() {
    const uint64_t limit = std::min(posted_ + load_.depth, op_limit_);
    if constexpr (kTimed) overtaken_.make_room_until(limit);
    if constexpr (kPaced) due_.extend_to(limit);
  }

  // Stamps never decrease, even if two unordered readings of the clock pass each other: see end_of_run().
  void stamp_posted(uint32_t count) {
    const Nanos stamp = last_stamp_ = std::max(last_stamp_, now_);
    const uint64_t first = posted_ & mask_;
    if (count == 1) {
      posted_at_[first] = stamp;
      return;
    }
    const uint64_t before_wrap = std::min<uint64_t>(count, mask_ + 1 - first);
    std::fill_n(posted_at_.data() + first, before_wrap, stamp);
    std::fill_n(posted_at_.data(), count - before_wrap, stamp);
  }

  void close() {
    open_ = false;
    closed_at_ = now_;
    refused_ = false;
    batches_until_clock_check_ = 1;
    link_.flush();
  }

  void record_batch() {
    if (batch_size_ == 0) return;
    recorder_.advance_to(now_);
    last_completion_ = now_;
    for (const Completion& completion : std::span(batch_.data(), batch_size_)) {
      recorder_.count(completion.count);
      if constexpr (kTimed) {
        if (overtaken_.retire_in_order(completion)) [[likely]] {
          record_times(
              {due_.ring().data(), posted_at_.data(), mask_, completion.first, completion.first + completion.count});
        } else {
          record_out_of_order(completion);
        }
      }
    }
    batch_size_ = 0;
  }

  [[gnu::noinline]] void record_out_of_order(const Completion& completion) {
    for (const OpTimes& times : overtaken_.retire(completion)) record_times(times);
  }

  // Operations that were posted together and reaped together have one service time, recorded once.
  [[gnu::always_inline]] void record_times(const OpTimes times) {
    // Copies, because for all the compiler knows a store to a histogram could change a member.
    const Nanos* due = times.due;
    const uint64_t mask = times.mask;
    const Nanos now = now_;
    const Nanos start = start_;
    for (uint64_t op = times.first; op < times.end;) {
      const uint64_t first = op;
      const Nanos posted_at = times.posted_at[op & mask];
      op = times.end_of_run(first);
      const uint64_t count = op - first;
      const auto due_of = [=](uint64_t each) { return kPaced ? start + due[(first + each) & mask] : posted_at; };
      recorder_.stall_meter().note(kPaced ? due_of(0) : 0, now);
      if constexpr (kPaced) {
        recorder_.sampler().add_paced(count, posted_at, now, due_of);
      } else {
        recorder_.sampler().add_unpaced(count, posted_at, now);
      }
      recorder_.trace().add(count, now, due_of);
      (kPaced ? recorder_.service() : recorder_.response()).record(elapsed(posted_at, now), count);
      if constexpr (kPaced) {
        // The run is in two pieces if it goes round the end of the ring.
        const uint64_t before_wrap = std::min(count - 1, mask - (first & mask)) + 1;
        record_waits({due + (first & mask), before_wrap}, posted_at - start, now - start);
        if (before_wrap < count) record_waits({due, count - before_wrap}, posted_at - start, now - start);
      }
    }
  }

  // Records the lags and response times of one run. All three arguments count from the start of the window.
  [[gnu::always_inline]] void record_waits(std::span<const Nanos> due, Nanos posted_at, Nanos done) {
    if (due.size() == 1) {
      recorder_.response().record(elapsed(due[0], done));
      recorder_.lag().record(elapsed(due[0], posted_at));
    } else {
      const SortedTimes sorted(due);
      recorder_.response().record_since(sorted, done);
      recorder_.lag().record_since(sorted, posted_at);
    }
  }

  // Records the operations that were still in flight or unsent when the loop ended.
  [[gnu::noinline]] void record_unfinished(uint64_t unsent) {
    if (in_flight() > 0) recorder_.stall_meter().note(last_progress_, now_);
    if (unsent == 0) return;
    recorder_.stall_meter().note(next_due(), now_);
    recorder_.advance_to(now_);
    const uint64_t known = std::min(unsent, due_.end() - posted_);
    for (uint64_t op = posted_; op < posted_ + known; ++op) recorder_.record_unsent(start_ + due_.of(op), now_, 1);
    recorder_.record_unsent(due_.rest(), now_, unsent - known);
  }

  // Two unordered readings of the cycle counter can pass each other.
  static uint64_t elapsed(Nanos from, Nanos to) { return std::max<Nanos>(to - from, 0); }

  // Waits until there is something to record, post or close, and returns true; or gives up, and returns false.
  //
  // The worker waits for one or both of two things:
  //   the link      Operations are in flight, or the last post was refused. Every poll reaps. After the timeout without
  //                 progress, or a failure of the link, it gives up.
  //   the schedule  The window is open and has room. Every poll reads the clock, to post the moment that work is due.
  // When it waits for the link alone and spins, it reads the clock only every kPollsPerClockCheck polls, unless
  // they are system calls: so many of those would make a slow answer look like an interruption of this worker.
  //
  // Invariants: no wait is without end, since `stopping()` is tested at each poll and no sleep outlasts kLongestSleep.
  // In a timed loop `now_` is fresh on return. Time in which an operation was overdue is added to `behind_`, and the
  // part of it in which the link would take no more to `blocked_`: their difference is the generator's own slowness.
  bool await() {
    const Nanos entered = now_;
    Nanos idle_since = kNever;
    GapDetector::Turn turn = refused_ ? GapDetector::kIdle : GapDetector::kWorked;
    for (uint32_t polls = 0; !signals_.stopping(); ++polls) {
      if (awaits_link()) {
        const Reaped reaped = link_.reap(batch_);
        if (reaped.progress == Progress::kMoved) {
          take_batch(reaped.completions);
          return account_delay(entered, idle_since);
        }
        if (reaped.progress != Progress::kIdle) [[unlikely]] {
          if (reaped.progress == Progress::kFailed) return give_up(WindowOutcome::End::kLinkFailed);
          take_overdue();
          return account_delay(entered, idle_since);
        }
      }
      // Reading the clock would delay seeing the reply.
      const bool spinning = !signals_.must_yield(load_.wait);
      const bool is_free = has_room() || !spinning;
      if (is_free || checks_each_poll_ || polls % kPollsPerClockCheck == (kPaced ? 0 : kPollsPerClockCheck - 1)) {
        now_ = time_.now_unordered();
        end_turn(turn);
        const bool answer_is_near = checks_each_poll_ && !is_free && polls + 1 < kPollsPerClockCheck;
        turn = answer_is_near ? GapDetector::kAwaited : GapDetector::kIdle;
        if (open_ && now_ >= close_at_) return account_delay(entered, idle_since);
        const bool stuck = refused_ || !has_room();
        if (awaits_link() && now_ - last_progress_ > load_.timeout) {
          return give_up(WindowOutcome::End::kTimedOut);
        }
        if (stuck) idle_since = std::min(idle_since, now_);
        // A link that refused is asked again, but only after a pause.
        if (has_room() && next_due() <= now_ && (!refused_ || polls > 0)) return account_delay(entered, idle_since);
      }
      idle(spinning);
    }
    return give_up(WindowOutcome::End::kStopped);
  }

  void take_batch(uint32_t completions) {
    if constexpr (kPaced) {
      now_ = time_.now();
    } else if (kTimed || --batches_until_clock_check_ == 0) {
      read_clock_between_batches();
    }
    last_progress_ = now_;
    batch_size_ = completions;
    for (const Completion& completion : std::span(batch_.data(), completions)) completed_ += completion.count;
    end_turn(GapDetector::kWorked);
  }

  // Only an answer is progress, so a link that loses everything still times out.
  [[gnu::noinline]] void take_overdue() {
    const auto [completions, are_lost] = losses_->settle(batch_);
    depth_ = load_.depth + losses_->overdue();
    if (!are_lost) return take_batch(completions);
    now_ = time_.now();
    end_turn(GapDetector::kIdle);
    if (open_) recorder_.advance_to(now_);
    for (const Completion& lost : std::span(batch_.data(), completions)) {
      completed_ += lost.count;
      if constexpr (kTimed) {
        if (!overtaken_.retire_in_order(lost)) overtaken_.retire(lost);
        recorder_.count_lost(lost.count);
      }
    }
  }

  // The time that it took to be sure of the last losses is not part of the window, and no stall. The time in which
  // operations went out and none was answered is one.
  [[gnu::noinline]] void end_wait_for_losses() {
    const Span unanswered = losses_->unanswered_time();
    if (in_flight() == 0 && !open_) now_ = std::max(last_completion_, closed_at_);
    if (kTimed && in_flight() == 0 && unanswered.length() > 0)
      recorder_.stall_meter().note(unanswered.start, unanswered.end);
    datagrams_ = losses_->take_counts();
  }

  void end_turn(GapDetector::Turn turn) {
    // Posting an operation is one half of the work for it, and reaping it the other.
    if constexpr (kTimed) recorder_.gaps().end_turn(time_, now_, turn, [this] { return (posted_ + completed_) / 2; });
  }

  // Untimed operations need the clock only to end intervals and the window, so while batches are quick
  // it is read for few of them.
  void read_clock_between_batches() {
    const Nanos before = std::exchange(now_, time_.now_unordered());
    if constexpr (!kTimed) {
      const bool quick = open_ && now_ - before < 10 * kMicrosecond;
      batches_until_clock_check_ = quick ? kPollsPerClockCheck : 1;
    }
  }

  bool account_delay(Nanos entered, Nanos idle_since) {
    if constexpr (kPaced) {
      if (open_ && next_due() < now_) {
        behind_ += now_ - std::max(entered, next_due());
        blocked_ += std::max<Nanos>(now_ - std::max(idle_since, next_due()), 0);
      }
    }
    return true;
  }

  bool give_up(WindowOutcome::End end) {
    end_ = end;
    now_ = time_.now();
    return false;
  }

  void idle(bool spinning) {
    if (spinning) {
      // With nothing in flight no other core is waited for, and a pause would only add to the lag.
      if (in_flight() > 0) time_.relax();
    } else if (load_.wait == WaitMode::kSleep) {
      const Nanos close_at = open_ ? close_at_ : kNever;
      sleep_toward(has_room() && !refused_ ? std::min(next_due(), close_at) : close_at);
    } else {
      time_.yield();
    }
  }

  // Waking takes tens of microseconds, so a sleep ends a little early, by a sixteenth at most, and the
  // rest is polled.
  void sleep_toward(Nanos target) {
    if (target != sleep_target_) {
      sleep_target_ = target;
      wake_at_ = target - std::min((target - now_) / 16, kLongestEarlyWake);
    }
    const Nanos length = std::min(wake_at_ - now_, kLongestSleep);
    if (length <= 0) return time_.yield();
    in_flight() > 0 ? link_.wait(length) : time_.sleep(length);
    if constexpr (kTimed) recorder_.gaps().woke(time_, length);
  }

  void idle_until(Nanos target) {
    if constexpr (kTimed) recorder_.gaps().begin(time_);
    while ((now_ = time_.now()) < target && !signals_.stopping()) {
      if (load_.wait == WaitMode::kSleep) {
        sleep_toward(target);
      } else {
        idle(!signals_.must_yield(load_.wait));
      }
    }
    recorder_.gaps().skip_to(target);
    end_turn(GapDetector::kIdle);
  }

  WindowOutcome outcome() const {
    WindowOutcome outcome{.end = end_,
                          .ops = completed_ - first_op_ - (datagrams_ ? datagrams_->lost : 0),
                          .last_completion = std::max<Nanos>(last_completion_ - start_, 0),
                          .behind = behind_,
                          .blocked = blocked_,
                          .datagrams = datagrams_};
    if (completed_ == op_limit_) {
      outcome.end = WindowOutcome::End::kCountReached;
      outcome.offered_for = kPaced ? due_.rest().elapsed() : 0;
      return outcome;
    }
    outcome.offered_for = std::clamp<Nanos>(now_ - start_, 0, load_.duration);
    if constexpr (kPaced) {
      outcome.unsent = std::min(due_.count_before(posted_, outcome.offered_for), op_limit_ - posted_);
    }
    return outcome;
  }

  Time& time_;
  Initiator& link_;
  Recorder& recorder_;
  const Signals& signals_;
  LossDetector* const losses_;
  const LoadSpec load_;
  const bool checks_each_poll_;
  uint64_t depth_;  // The load's, and one more for each overdue operation.

  // Operation numbers.
  const uint64_t first_op_;
  const uint64_t op_limit_;
  uint64_t posted_;
  uint64_t completed_;
  const uint64_t mask_;
  DueTimes due_;
  std::vector<Nanos> posted_at_;
  OvertakenOps overtaken_;

  std::array<Completion, 64> batch_{};  // Reaped, and still to be recorded.
  uint32_t batch_size_ = 0;
  uint32_t batches_until_clock_check_ = 1;
  bool open_ = true;
  bool refused_ = false;  // The link took nothing from the last post.

  Nanos now_ = 0;
  Nanos start_ = 0;
  Nanos close_at_ = 0;
  Nanos closed_at_ = 0;
  Nanos last_stamp_ = 0;
  Nanos last_progress_ = 0;
  Nanos last_completion_ = 0;
  Nanos sleep_target_ = 0;
  Nanos wake_at_ = 0;
  Nanos behind_ = 0;
  Nanos blocked_ = 0;
  std::optional<DatagramCounts> datagrams_;
  WindowOutcome::End end_ = WindowOutcome::End::kTimeUp;
};

// Runs one window of worker `worker` of `workers`. `agree_on_start` is called once all is allocated.
template <typename Time, typename StartGiver>
WindowOutcome run_window(const LoopContext<Time>& context, const LoadSpec& load, unsigned worker, unsigned workers,
                         uint64_t first_op, StartGiver agree_on_start) {
  // An unpaced loop never looks at its schedule.
  const Schedule schedule(load.pacing.value_or(Pacing{.rate = 1}), worker, workers);
  const auto run = [&]<bool kPaced, bool kTimed>() {
    WorkerLoop<Time, kPaced, kTimed> loop(context, load, schedule, first_op);
    return loop.run(agree_on_start());
  };
  if (load.pacing) return load.timed ? run.template operator()<true, true>() : run.template operator()<true, false>();
  return load.timed ? run.template operator()<false, true>() : run.template operator()<false, false>();
}

}  // namespace rackgauge
