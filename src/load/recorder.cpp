#include "load/recorder.h"

namespace rackgauge {
namespace {

// Enough for a reader that comes every 250 ms, so that the worker never has to allocate.
constexpr size_t kSpareHistograms = 4;
// More unsent operations than this are recorded in groups, each far narrower than a bucket of the longest wait.
constexpr uint64_t kMostUnsentGroups = 65'536;

// How many gaps a worker keeps of one turn. It samples a quarter as many operations, and traces four times as many.
size_t gaps_in_a_turn(size_t workers, uint64_t turns) {
  constexpr size_t kFewest = 256;
  return workers == 0 ? 0 : std::max<size_t>(GapDetector::capacity_for(workers) / turns, kFewest);
}

}  // namespace

void IntervalMailbox::stock(size_t histograms) {
  const std::scoped_lock lock(mutex_);
  letters_.reserve(histograms + 1);
  spares_.reserve(histograms + 1);
  while (spares_.size() < histograms) spares_.push_back(std::make_unique<Histogram>());
}

std::unique_ptr<Histogram> IntervalMailbox::post_and_replace(Letter letter) {
  const std::scoped_lock lock(mutex_);
  letters_.push_back(std::move(letter));
  if (spares_.empty()) return std::make_unique<Histogram>();
  std::unique_ptr<Histogram> spare = std::move(spares_.back());
  spares_.pop_back();
  return spare;
}

void IntervalMailbox::post(Letter letter) {
  const std::scoped_lock lock(mutex_);
  letters_.push_back(std::move(letter));
}

uint64_t IntervalMailbox::collect_into(IntervalSeries& series, SecondsTally* tally) {
  std::vector<Letter> letters;
  letters.reserve(kSpareHistograms + 1);
  {
    const std::scoped_lock lock(mutex_);
    letters.swap(letters_);
  }
  uint64_t ops = 0;
  for (Letter& letter : letters) {
    ops += letter.ops;
    total_.add(*letter.response);
    if (letter.lost > 0) letter.response->record(kLostInInterval, letter.lost);
    const Distribution response = letter.response->take();
    series.add(letter.start, letter.ops, response);
    if (tally != nullptr) tally->add(letter.start, letter.ops, response);
    const std::scoped_lock lock(mutex_);
    spares_.push_back(std::move(letter.response));
  }
  return ops;
}

Recorder::Recorder(IntervalMailbox* mailbox, size_t explained_workers, unsigned worker, uint64_t turns,
                   uint64_t traced_ops)
    : mailbox_(mailbox),
      gaps_(gaps_in_a_turn(explained_workers, turns)),
      sampler_(gaps_in_a_turn(explained_workers, turns) / 4, worker),
      trace_(std::max<size_t>(gaps_in_a_turn(explained_workers, turns) * 4, traced_ops > 0 ? traced_ops + 1 : 0)) {
  if (mailbox_ != nullptr) mailbox_->stock(kSpareHistograms);
}

void Recorder::begin(Nanos start) {
  start_ = start;
  stall_meter_.begin(start);
  if (mailbox_ != nullptr) interval_end_ = start + IntervalSeries::kBaseLength;
}

void Recorder::record_unsent(Nanos due, Nanos now, uint64_t count) {
  // An operation that fell due at the last moment would still have taken as long as the quickest one did.
  const Nanos wait = std::max(now - due, static_cast<Nanos>(service_.least()));
  response_->record(wait, count);
  trace_.add(count, due + wait, [=](uint64_t) { return due; });
  sampler_.add_unsent(count, due, now);
}

void Recorder::record_unsent(Schedule schedule, Nanos now, uint64_t count) {
  const uint64_t group = count / kMostUnsentGroups + 1;
  for (uint64_t done = 0; done < count; done += group, schedule.skip(group))
    record_unsent(start_ + schedule.next(), now, std::min(group, count - done));
}

void Recorder::end() {
  if (mailbox_ != nullptr) mailbox_->post(current_interval());
}

void Recorder::begin_interval_at(Nanos now) {
  if (interval_ops_ + interval_lost_ > 0) response_ = mailbox_->post_and_replace(current_interval());
  interval_end_ = now - (now - start_) % IntervalSeries::kBaseLength + IntervalSeries::kBaseLength;
  if (on_interval_) on_interval_();
}

IntervalMailbox::Letter Recorder::current_interval() {
  return {.start = interval_end_ - IntervalSeries::kBaseLength - start_,
          .ops = std::exchange(interval_ops_, 0),
          .response = std::move(response_),
          .lost = std::exchange(interval_lost_, 0)};
}

}  // namespace rackgauge
