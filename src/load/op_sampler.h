// Samples a worker's operations, so that the tail can be attributed to causes. Slow operations are sampled more often,
// and each sample is weighted so that sums over the sample stay unbiased.
//
// The method is weighted reservoir sampling with exponential jumps (Efraimidis and Spirakis, A-ExpJ). An item is a
// batch of operations, and its mass is the sum of their response times. Each item has a random rank, exponential at the
// rate of its mass, and the reservoir holds the items of lowest rank. It has two states:
//   filling  `mass_to_next_` is 0, so every item with mass is kept.
//   full     `mass_to_next_` is the mass, drawn in advance, that will pass before a rank beats the highest one held.
//            The items before that cost one subtraction.
//
// Invariants: `ranks_` is a max-heap with one entry for each used place of `kept_`. Once the reservoir is full, its top
// is the threshold that all the others have passed: take() leaves that item out, and divides each other item's weight
// by its chance of passing. Nothing allocates before take().
#pragma once

#include "load/longest_spans.h"

namespace rackgauge {

struct SampledOp {
  Nanos response() const { return done - due; }

  Nanos due = 0;
  Nanos posted = 0;
  Nanos done = 0;
  Nanos backlog_since = 0;  // When the worker had last been on time.
  bool was_queued = false;  // Behind an operation that was late, or came in the same burst.
  double weight = 0;        // How many operations this sample represents.
};

struct OpSample {
  std::vector<SampledOp> ops;
  std::vector<Span> silences;  // The longest waits for a completion.
  Nanos mean_silence = 0;
};

class OpSampler {
 public:
  // A capacity of 0 turns sampling off.
  explicit OpSampler(size_t capacity, uint64_t seed = 0);

  // Operations that were posted together and completed together.
  void add_unpaced(uint64_t count, Nanos posted, Nanos done) {
    const Nanos mass = (done - posted) * static_cast<Nanos>(count);
    mass_to_next_ -= mass;
    if (mass_to_next_ < 0) [[unlikely]]
      keep({posted, posted, done, posted}, mass, count);
  }

  // The same for a paced load, in which due_of(i) is when the i-th of them was due.
  template <typename DueOf>
  void add_paced(uint64_t count, Nanos posted, Nanos done, DueOf due_of) {
    const Nanos first_due = due_of(0);
    const Nanos last_due = due_of(count - 1);
    const bool follows_on = first_due < last_done_;
    if (!follows_on) backlog_since_ = first_due;
    note_silence(std::max(last_done_, posted), done);
    last_done_ = done;

    const Nanos mass = mass_of(count, first_due, last_due, done);
    if (mass <= mass_to_next_) [[likely]] {
      mass_to_next_ -= mass;
    } else {
      // One batch may hold the whole backlog of a stall, whose first operations are far slower than its last.
      const uint64_t parts = std::clamp<uint64_t>((last_due - first_due) / kPartLength, 1, count);
      for (uint64_t part = 0; part < parts; ++part) {
        const uint64_t first = count * part / parts;
        const uint64_t some = count * (part + 1) / parts - first;
        const Nanos own = mass_of(some, due_of(first), due_of(first + some - 1), done);
        mass_to_next_ -= own;
        if (mass_to_next_ >= 0) continue;
        const uint64_t index = first + random() % some;
        keep({due_of(index), posted, done, backlog_since_, index > 0 || (follows_on && was_late_)}, own, some);
      }
    }
    quickest_ = std::min(quickest_, done - last_due);
    was_late_ = done - last_due > 2 * quickest_;
    if (!was_late_) backlog_since_ = last_due;
  }

  // Operations that were due together, and had not been posted when the worker stopped at `end`.
  void add_unsent(uint64_t count, Nanos due, Nanos end);

  OpSample take();

 private:
  struct Kept {
    SampledOp op;
    double mass = 0;
  };

  // Long enough that keeping one operation of each costs about 1% of it.
  static constexpr Nanos kPartLength = 10 * kMicrosecond;

  static Nanos mass_of(uint64_t count, Nanos first_due, Nanos last_due, Nanos done) {
    return std::min(done - (first_due + last_due) / 2, kHour) * static_cast<Nanos>(count);
  }

  void note_silence(Nanos start, Nanos end) {
    silence_ += end - start;
    ++batches_;
    if (end - start > shortest_silence_) [[unlikely]]
      keep_silence({start, end});
  }

  [[gnu::cold]] void keep(const SampledOp& op, Nanos mass, uint64_t count);
  [[gnu::cold]] void keep_silence(const Span& silence);
  uint64_t random();
  double uniform();

  Nanos mass_to_next_;
  Nanos last_done_ = 0;
  Nanos backlog_since_ = 0;
  Nanos quickest_ = kNever / 2;
  bool was_late_ = false;
  Nanos silence_ = 0;
  uint64_t batches_ = 0;
  Nanos shortest_silence_;
  uint64_t draws_;
  std::vector<Kept> kept_;
  std::vector<std::pair<float, uint32_t>> ranks_;  // A heap, with places in `kept_`.
  LongestSpans silences_;
};

}  // namespace rackgauge
