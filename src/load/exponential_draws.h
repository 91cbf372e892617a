// Random numbers from the exponential distribution with mean 1, many at a time, for the gaps of Poisson arrivals.
//
// Eight xoshiro128++ generators (Blackman and Vigna) take turns, and each number is minus the logarithm of a uniform
// one. Only integer operations and IEEE 754's single-precision sums and products are used, never the C library or a
// fused multiply-add, so a seed gives the same numbers on every CPU, however many lanes its vectors have.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace rackgauge {

class ExponentialDraws {
 public:
  // Numbers are in fixed point. They are within 2^-20 of the true logarithm, and at most ln 2^32, or 22.2.
  static constexpr int kFractionBits = 26;
  static constexpr size_t kLanes = 8;

  // The instructions to use. Both kinds give the same numbers.
  enum class Vectors { kBaseline, kWidest };

  explicit ExponentialDraws(uint64_t seed, Vectors vectors = Vectors::kWidest);

  // The next numbers: at least one, and at most `wanted`. They are valid until the next call. No more are drawn than
  // were asked for, rounded up to kLanes, so a caller who wants one never waits for a long batch.
  std::span<const uint32_t> take(size_t wanted) {
    if (taken_ == drawn_) draw(wanted);
    const std::span<const uint32_t> some(numbers_.data() + taken_, std::min(wanted, drawn_ - taken_));
    taken_ += some.size();
    return some;
  }

  // Word w of generator g is at [w][g].
  using State = std::array<std::array<uint32_t, kLanes>, 4>;

 private:
  void draw(size_t wanted);

  State state_;
  std::array<uint32_t, 16 * kLanes> numbers_{};
  size_t taken_ = 0;
  size_t drawn_ = 0;
  void (*draw_into_)(State& state, std::span<uint32_t> numbers);
};

}  // namespace rackgauge
