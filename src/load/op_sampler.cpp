#include "load/op_sampler.h"

#include <cmath>
#include <span>

#include "base/mix.h"

namespace rackgauge {
namespace {

constexpr Nanos kShortestSilence = 5 * kMicrosecond;

}  // namespace

OpSampler::OpSampler(size_t capacity, uint64_t seed)
    : mass_to_next_(capacity > 0 ? 0 : kNever),
      shortest_silence_(capacity > 0 ? kShortestSilence : kNever),
      draws_(mix(seed)),
      kept_(capacity),
      ranks_(capacity),
      silences_(capacity) {
  ranks_.clear();
}

uint64_t OpSampler::random() { return mix(++draws_); }

double OpSampler::uniform() { return (static_cast<double>(static_cast<int64_t>(random() >> 12)) + 0.5) * 0x1p-52; }

void OpSampler::keep(const SampledOp& op, Nanos mass, uint64_t count) {
  mass_to_next_ = kept_.empty() ? kNever : 0;
  if (kept_.empty() || mass <= 0) return;
  const auto weight = static_cast<double>(mass);
  auto place = static_cast<uint32_t>(ranks_.size());
  double chance = 1;
  if (place == kept_.size()) {
    chance = -std::expm1(-weight * ranks_.front().first);
    std::ranges::pop_heap(ranks_);
    place = ranks_.back().second;
    ranks_.pop_back();
  }
  kept_[place] = {op, weight};
  kept_[place].op.weight = static_cast<double>(count);
  ranks_.emplace_back(-std::log1p(-uniform() * chance) / weight, place);
  std::ranges::push_heap(ranks_);
  if (ranks_.size() == kept_.size())
    mass_to_next_ =
        static_cast<Nanos>(std::min(-std::log(uniform()) / ranks_.front().first, static_cast<double>(kNever)));
}

void OpSampler::add_unsent(uint64_t count, Nanos due, Nanos end) {
  const double exact = static_cast<double>(std::max<Nanos>(end - due, 0)) * static_cast<double>(count);
  const auto mass = static_cast<Nanos>(std::min(exact, static_cast<double>(kNever)));
  mass_to_next_ -= mass;
  if (mass_to_next_ < 0) keep({due, end, end, due < last_done_ ? backlog_since_ : due, true}, mass, count);
}

void OpSampler::keep_silence(const Span& silence) {
  silences_.add(silence);
  shortest_silence_ = std::max(shortest_silence_, silences_.floor());
}

OpSample OpSampler::take() {
  OpSample sample{.silences = silences_.take(),
                  .mean_silence = silence_ / static_cast<Nanos>(std::max<uint64_t>(batches_, 1))};
  const bool is_full = !ranks_.empty() && ranks_.size() == kept_.size();
  for (const auto& [rank, place] : std::span(ranks_).subspan(is_full ? 1 : 0)) {
    SampledOp& op = sample.ops.emplace_back(kept_[place].op);
    if (is_full) op.weight /= -std::expm1(-kept_[place].mass * ranks_.front().first);
  }
  return sample;
}

}  // namespace rackgauge
