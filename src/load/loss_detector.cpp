#include "load/loss_detector.h"

namespace rackgauge {
namespace {

constexpr Nanos kRoundTripsPerProbe = 4;
constexpr Nanos kShortestProbePause = kMillisecond;
constexpr Nanos kProbePauseBeforeAnyAnswer = 10 * kMillisecond;
// It stays far below the longest silence, so that a worker that has more to post loses nothing to a frozen peer.
constexpr Nanos kLongestProbePause = 100 * kMillisecond;
constexpr Nanos kLossTimeoutsOfSilence = 5;
// A link that answers none of this many operations is not lossy but dead, which is for the worker's timeout to report.
constexpr uint64_t kOpsThatShowADeadLink = 4;
// A peer that has only paused answers its probes in the end. A silence is a blackout if this many in a row are lost.
constexpr uint32_t kProbesThatShowABlackout = 3;
// With this many unanswered at the end of a window, the link may be dead.
constexpr uint32_t kProbesThatShowAnOutage = 6;

}  // namespace

void LossDetector::Runs::add(uint64_t op) {
  ++ops;
  if (!list.empty() && list.back().first + list.back().count == op) {
    ++list.back().count;
  } else {
    list.push_back({op, 1});
  }
}

uint32_t LossDetector::Runs::take(std::span<Completion> batch) {
  const auto count = static_cast<uint32_t>(std::min(list.size(), batch.size()));
  for (uint32_t index = 0; index < count; ++index) ops -= (batch[index] = list[index]).count;
  list.erase(list.begin(), list.begin() + count);
  return count;
}

LossDetector::LossDetector(DatagramInitiator& link, const LoadSpec& load, std::function<Nanos()> now)
    : link_(link),
      now_(std::move(now)),
      loss_timeout_(std::min(link.loss_timeout(), load.timeout / 2)),
      longest_silence_(std::min(kLossTimeoutsOfSilence * loss_timeout_, load.timeout / 2)),
      mask_(tracked_datagrams(load.depth) - 1),
      states_(mask_ + 1),
      overtaken_at_(mask_ + 1),
      on_time_(load.depth),
      late_answers_(kMostOverdue + load.depth),
      losses_(kMostOverdue + load.depth),
      receiver_drops_(link.receiver_drops()) {}

uint32_t LossDetector::post(uint64_t first, uint32_t count) {
  const uint32_t taken = link_.post(first, count);
  if (taken == 0) return 0;
  last_post_ = now_();
  if (!std::exchange(is_silent_, true)) silent_since_ = last_probe_ = last_post_;
  if (settled_until_ == posted_) last_probe_ = last_post_;
  if (!timed_op_) timed_op_ = first, timed_since_ = last_post_;
  for (; posted_ < first + taken; ++posted_) {
    // The new operation takes the place of the oldest that is tracked.
    if (posted_ - settled_until_ > mask_) [[unlikely]]
      lose(settled_until_);
    state_of(posted_) = State::kInFlight;
  }
  return taken;
}

Reaped LossDetector::reap(std::span<Completion> batch) {
  if (on_time_.ops == 0 && !has_news_) {
    const Reaped answers = link_.reap(batch);
    if (answers.progress == Progress::kFailed) return {0, fail(*link_.fault())};
    const Nanos now = now_();
    take_answers(batch.first(answers.completions));
    if (answers.completions > 0) note_answers(batch.front().first, now);
    if (settled_until_ < answered_until_) expire_overtaken(now);
    // After a stall of our own, answers may be waiting, so a silence counts only once the link has been read empty.
    if (answers.progress == Progress::kIdle && settled_until_ < posted_) expire_in_silence(now);
  }
  if (on_time_.ops > 0) return {on_time_.take(batch), Progress::kMoved};
  return {0, has_news_ ? Progress::kOverdue : Progress::kIdle};
}

LossDetector::Settled LossDetector::settle(std::span<Completion> batch) {
  const bool are_lost = late_answers_.ops == 0;
  const uint32_t waiting = losses_.ops;
  const uint32_t completions = (are_lost ? losses_ : late_answers_).take(batch);
  if (are_lost) counts_.lost += waiting - losses_.ops;
  has_news_ = late_answers_.ops + losses_.ops > 0;
  return {completions, are_lost};
}

void LossDetector::wait(Nanos limit) {
  if (on_time_.ops > 0 || has_news_) return;
  const bool awaits_deadline = released_until_ < answered_until_;
  link_.wait(std::min(limit, awaits_deadline ? round_trip_.value_or(0) : probe_pause()));
}

void LossDetector::take_answers(std::span<const Completion> answers) {
  for (const auto& [first, count] : answers) {
    for (uint64_t op = first; op < first + count; ++op) take_answer(op);
  }
}

void LossDetector::take_answer(uint64_t op) {
  State* const state = posted_ - op <= states_.size() ? &state_of(op) : nullptr;
  if (state != nullptr && *state == State::kInFlight) [[likely]] {
    on_time_.add(op);
  } else if (state != nullptr && *state == State::kCompleted) {
    ++counts_.duplicates;
    return;
  } else if (state != nullptr && *state == State::kOverdue) {
    --overdue_;
    late_answers_.add(op);
    has_news_ = true;
  } else {
    ++counts_.late;
  }
  if (state != nullptr) *state = State::kCompleted;
  if (op < answered_until_) ++counts_.reordered;
  answered_until_ = std::max(answered_until_, op + 1);
}

// Whether that many probes of this silence are lost, if no operation before `op` is answered.
bool LossDetector::lost_probes_before(uint64_t op, uint32_t count) const {
  return probes_ >= count && op >= first_probe_ + count;
}

Span LossDetector::unanswered_time() const {
  return {silent_since_,
          lost_probes_before(posted_, kProbesThatShowAnOutage) ? now_() : std::max(last_post_, silent_since_)};
}

void LossDetector::note_answers(uint64_t first, Nanos now) {
  constexpr Nanos kSmoothing = 8;
  if (lost_probes_before(first, kProbesThatShowABlackout)) counts_.blackout += now - silent_since_;
  if (timed_op_ && *timed_op_ < answered_until_) {
    const Nanos sample = now - timed_since_;
    if (state_of(*timed_op_) == State::kCompleted)
      round_trip_ = round_trip_ ? *round_trip_ + (sample - *round_trip_) / kSmoothing : sample;
    timed_op_.reset();
  }
  skip_settled();
  silent_since_ = last_probe_ = now;
  is_silent_ = answered_until_ < posted_;
  probes_ = 0;
}

void LossDetector::skip_settled() {
  while (settled_until_ < posted_ && state_of(settled_until_) >= State::kCompleted) ++settled_until_;
  released_until_ = std::max(released_until_, settled_until_);
  while (released_until_ < posted_ && state_of(released_until_) != State::kInFlight) ++released_until_;
}

void LossDetector::expire_overtaken(Nanos now) {
  for (stamped_until_ = std::max(stamped_until_, settled_until_); stamped_until_ < answered_until_; ++stamped_until_)
    overtaken_at_[stamped_until_ & mask_] = now;
  const auto has_waited = [&](uint64_t op, Nanos time) {
    return op < answered_until_ && now - overtaken_at_[op & mask_] >= time;
  };
  while (has_waited(released_until_, round_trip_.value_or(0))) make_overdue(released_until_);
  while (has_waited(settled_until_, loss_timeout_)) lose(settled_until_);
}

Nanos LossDetector::probe_pause() const {
  constexpr uint32_t kMostDoublings = 8;
  const Nanos first =
      round_trip_ ? std::max(kRoundTripsPerProbe * *round_trip_, kShortestProbePause) : kProbePauseBeforeAnyAnswer;
  return std::max(first, std::min({first << std::min(probes_, kMostDoublings), kLongestProbePause, loss_timeout_}));
}

void LossDetector::expire_in_silence(Nanos now) {
  if (released_until_ < posted_ && now - last_probe_ >= probe_pause()) {
    last_probe_ = now;
    if (probes_++ == 0) first_probe_ = posted_;
    make_overdue(released_until_);
  }
  const bool is_dead = answered_until_ == 0 && posted_ >= kOpsThatShowADeadLink;
  if (is_dead || now - std::max(last_post_, silent_since_) < std::max(longest_silence_, probe_pause())) return;
  while (settled_until_ < posted_) lose(settled_until_);
  timed_op_.reset();
}

void LossDetector::make_overdue(uint64_t op) {
  state_of(op) = State::kOverdue;
  link_.release(op);
  has_news_ = true;
  skip_settled();
  if (++overdue_ > kMostOverdue) lose(settled_until_);
}

void LossDetector::lose(uint64_t op) {
  if (std::exchange(state_of(op), State::kLost) == State::kOverdue) {
    --overdue_;
  } else {
    link_.release(op);
  }
  losses_.add(op);
  has_news_ = true;
  skip_settled();
}

void LossDetector::add_late_answers(DatagramCounts& counts) {
  if (!ended_in_silence_) return;
  const uint64_t answered_before = answered_until_;
  std::array<Completion, 64> batch{};
  // Answers may be repeated without end, so there is a limit.
  for (size_t polls = 0; polls < states_.size(); ++polls) {
    const Reaped answers = link_.reap(batch);
    if (answers.progress != Progress::kMoved) break;
    take_answers(std::span(batch).first(answers.completions));
  }
  if (answered_until_ == answered_before) return;
  counts.late = std::min(counts.late + counts_.late, counts.lost - counts.receiver_drops.value_or(0));
  add_receiver_drops(counts);
  counts.blackout -= std::min(final_blackout_, counts.blackout);
  counts.ends_in_outage = true;
}

void LossDetector::add_receiver_drops(DatagramCounts& counts) {
  const std::optional<uint64_t> before = std::exchange(receiver_drops_, link_.receiver_drops());
  if (!before) return;
  const uint64_t more = receiver_drops_.value_or(*before) - *before;
  counts.receiver_drops = std::min(counts.receiver_drops.value_or(0) + more, counts.lost - counts.late);
}

DatagramCounts LossDetector::take_counts() {
  DatagramCounts counts = std::exchange(counts_, {});
  ended_in_silence_ = settled_until_ == posted_ && answered_until_ < posted_;
  final_blackout_ =
      ended_in_silence_ && lost_probes_before(posted_, kProbesThatShowABlackout) ? last_post_ - silent_since_ : 0;
  counts.blackout += final_blackout_;
  counts.ends_in_outage = ended_in_silence_ && lost_probes_before(posted_, kProbesThatShowAnOutage);
  // A late answer may be to an earlier window's operation, and a socket may also drop a repeated datagram.
  counts.late = std::min(counts.late, counts.lost);
  add_receiver_drops(counts);
  is_silent_ = false;
  probes_ = 0;
  silent_since_ = last_post_;
  return counts;
}

}  // namespace rackgauge
