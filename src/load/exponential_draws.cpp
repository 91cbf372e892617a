// Compiled with -ffp-contract=off: a fused multiply-add rounds differently, and only some CPUs have one.
#include "load/exponential_draws.h"

#include <cstring>
#include <numbers>

#include "base/mix.h"

namespace rackgauge {
namespace {

using DrawState = ExponentialDraws::State;

// The compiler's generic vectors, which become SSE2, AVX2 or NEON.
struct FourLanes {
  using Words = uint32_t __attribute__((vector_size(16)));
  using Integers = int32_t __attribute__((vector_size(16)));
  using Floats = float __attribute__((vector_size(16)));
};

// ln(1 + x) = x * (c0 + c1 * x + ... + c7 * x^7) for x from sqrt(1/2) - 1 to sqrt(2) - 1: a Chebyshev fit.
constexpr std::array<float, 8> kLogSeries = {0.999999968F, -0.500003751F, 0.33334606F,  -0.24968907F,
                                             0.199133479F, -0.172782061F, 0.161262479F, -0.0989535074F};

// Advances the generators from `first_lane` on that fit one vector, and writes their places in `numbers`.
template <typename Lanes>
[[gnu::always_inline]] inline void draw_lanes(DrawState& state, size_t first_lane, std::span<uint32_t> numbers) {
  using Words = typename Lanes::Words;
  using Integers = typename Lanes::Integers;
  using Floats = typename Lanes::Floats;
  constexpr int kMantissaBits = 23;
  constexpr int32_t kRootOfHalf = 0x3f3504f3;  // As a float's bits.
  constexpr float kOne = 1 << ExponentialDraws::kFractionBits;
  constexpr auto kLogOfTwo = (static_cast<int32_t>(2 * std::numbers::ln2 * kOne) + 1) / 2;  // Rounded.

  Words s0;
  Words s1;
  Words s2;
  Words s3;
  std::memcpy(&s0, &state[0][first_lane], sizeof(Words));
  std::memcpy(&s1, &state[1][first_lane], sizeof(Words));
  std::memcpy(&s2, &state[2][first_lane], sizeof(Words));
  std::memcpy(&s3, &state[3][first_lane], sizeof(Words));
  for (size_t place = first_lane; place < numbers.size(); place += ExponentialDraws::kLanes) {
    const Words sum = s0 + s3;
    const Words random = ((sum << 7) | (sum >> 25)) + s0;
    const Words shifted = s1 << 9;
    s2 ^= s0;
    s3 ^= s1;
    s1 ^= s2;
    s0 ^= s3;
    s2 ^= shifted;
    s3 = (s3 << 11) | (s3 >> 21);

    // 2^31 times a uniform number in (0, 1], split into 2^exponent * (1 + x).
    const Floats uniform = __builtin_convertvector(reinterpret_cast<Integers>(random >> 1), Floats) + 0.5F;
    const Integers bits = reinterpret_cast<Integers>(uniform) - kRootOfHalf;
    const Integers exponent = bits >> kMantissaBits;
    const Floats x = reinterpret_cast<Floats>((bits & ((1 << kMantissaBits) - 1)) + kRootOfHalf) - 1.0F;

    // Estrin's scheme, whose chain of dependent operations is half as long as Horner's.
    const auto& c = kLogSeries;
    const Floats x2 = x * x;
    const Floats low = (c[0] * kOne + c[1] * kOne * x) + (c[2] * kOne + c[3] * kOne * x) * x2;
    const Floats high = (c[4] * kOne + c[5] * kOne * x) + (c[6] * kOne + c[7] * kOne * x) * x2;
    const Integers number =
        (31 - exponent) * kLogOfTwo - __builtin_convertvector((low + high * (x2 * x2)) * x, Integers);
    std::memcpy(&numbers[place], &number, sizeof(number));
  }
  std::memcpy(&state[0][first_lane], &s0, sizeof(Words));
  std::memcpy(&state[1][first_lane], &s1, sizeof(Words));
  std::memcpy(&state[2][first_lane], &s2, sizeof(Words));
  std::memcpy(&state[3][first_lane], &s3, sizeof(Words));
}

void draw_with_baseline(DrawState& state, std::span<uint32_t> numbers) {
  draw_lanes<FourLanes>(state, 0, numbers);
  draw_lanes<FourLanes>(state, 4, numbers);
}

#if defined(__x86_64__)

struct EightLanes {
  using Words = uint32_t __attribute__((vector_size(32)));
  using Integers = int32_t __attribute__((vector_size(32)));
  using Floats = float __attribute__((vector_size(32)));
};

[[gnu::target("avx2")]] void draw_with_avx2(DrawState& state, std::span<uint32_t> numbers) {
  draw_lanes<EightLanes>(state, 0, numbers);
}

auto widest_draw() { return __builtin_cpu_supports("avx2") ? draw_with_avx2 : draw_with_baseline; }

#else

auto widest_draw() { return draw_with_baseline; }

#endif

}  // namespace

ExponentialDraws::ExponentialDraws(uint64_t seed, Vectors vectors)
    : draw_into_(vectors == Vectors::kWidest ? widest_draw() : draw_with_baseline) {
  uint64_t index = mix(seed);
  for (auto& words : state_) {
    for (uint32_t& word : words) word = static_cast<uint32_t>(mix(index++));
  }
}

void ExponentialDraws::draw(size_t wanted) {
  taken_ = 0;
  drawn_ = (std::min(wanted, numbers_.size()) + kLanes - 1) / kLanes * kLanes;
  draw_into_(state_, {numbers_.data(), drawn_});
}

}  // namespace rackgauge
