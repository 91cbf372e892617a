#include "load/exponential_draws.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bit>

#include "base/mix.h"
#include "support/generators.h"

namespace rackgauge {
namespace {

constexpr double kDrawUnit = 1 << ExponentialDraws::kFractionBits;

std::vector<uint32_t> first_draws(ExponentialDraws draws, size_t count, size_t at_a_time = 1000) {
  std::vector<uint32_t> numbers;
  while (numbers.size() < count) {
    const std::span<const uint32_t> some = draws.take(std::min(at_a_time, count - numbers.size()));
    numbers.insert(numbers.end(), some.begin(), some.end());
  }
  return numbers;
}

// One step of xoshiro128++, a number at a time.
uint32_t next_xoshiro(std::array<uint32_t, 4>& state) {
  const uint32_t result = std::rotl(state[0] + state[3], 7) + state[0];
  const uint32_t shifted = state[1] << 9;
  state[2] ^= state[0];
  state[3] ^= state[1];
  state[1] ^= state[2];
  state[0] ^= state[3];
  state[2] ^= shifted;
  state[3] = std::rotl(state[3], 11);
  return result;
}

TEST(ExponentialDraws, AreTheLogarithmsOfEightUniformStreams) {
  constexpr uint64_t kSeed = 5;
  std::array<std::array<uint32_t, 4>, 8> states{};
  for (size_t index = 0; index < 32; ++index) states[index % 8][index / 8] = mix(mix(kSeed) + index);
  const std::vector<uint32_t> numbers = first_draws(ExponentialDraws(kSeed), 1'000'000);
  double worst = 0;
  double bias = 0;
  for (size_t index = 0; index < numbers.size(); ++index) {
    const double uniform = (static_cast<double>(next_xoshiro(states[index % 8]) >> 1) + 0.5) * 0x1p-31;
    const double error = numbers[index] / kDrawUnit + std::log(uniform);
    worst = std::max(worst, std::abs(error));
    bias += error / static_cast<double>(numbers.size());
  }
  EXPECT_LT(worst, 0x1p-20);
  EXPECT_LT(std::abs(bias), 1e-7);
}

RC_GTEST_PROP(ExponentialDraws, DependOnTheSeedAlone, (uint64_t seed)) {
  RC_ASSERT(first_draws(ExponentialDraws(seed, ExponentialDraws::Vectors::kBaseline), 1000, any_from(1, 300)) ==
            first_draws(ExponentialDraws(seed), 1000));
}

// The comparison with std::log shows that the numbers are right. This pins their last bits, which a fused multiply-add
// on another CPU or compiler would change.
TEST(ExponentialDraws, AreTheSameOnEveryMachine) {
  uint64_t digest = 0;
  for (const uint32_t number : first_draws(ExponentialDraws(1), 100'000)) digest = mix(digest + number);
  EXPECT_EQ(digest, 7'643'503'249'237'688'976U);
}

// The correlation of n independent pairs has a standard deviation of 1 / sqrt(n). Lag 8 pairs one generator's numbers.
TEST(ExponentialDraws, AreUncorrelated) {
  constexpr size_t kPairs = 250'000;
  const std::vector<uint32_t> numbers = first_draws(ExponentialDraws(2), kPairs + 32);
  const std::vector<uint32_t> next_workers = first_draws(ExponentialDraws(3), kPairs + 32);
  const auto correlation = [&](const uint32_t* others) {
    double sum = 0;
    for (size_t index = 0; index < kPairs; ++index)
      sum += (numbers[index] / kDrawUnit - 1) * (others[index] / kDrawUnit - 1);
    return sum / kPairs;
  };
  for (size_t lag = 0; lag <= 32; ++lag) {
    EXPECT_NEAR(correlation(&numbers[lag]), lag == 0 ? 1 : 0, (lag == 0 ? 12 : 4) / std::sqrt(kPairs)) << lag;
    EXPECT_NEAR(correlation(&next_workers[lag]), 0, 4 / std::sqrt(kPairs)) << lag;
  }
}

}  // namespace
}  // namespace rackgauge
