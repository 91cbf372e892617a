#include "rgp/isa/token_classes.h"

namespace rackgauge::rgp {
namespace {

enum Generations : unsigned { kOn9 = 1, kOn10 = 2, kOn11 = 4, kOn12 = 8, kOnRdna = kOn10 | kOn11 | kOn12 };

// Each class of a run takes `step` cycles more than the one before.
struct ClassRun {
  unsigned generations;
  uint8_t first;
  uint8_t last;
  Issued kind;
  uint8_t cycles = 1;
  uint8_t step = 0;
};

// The numbers are those of AMD's open decoder. A later row replaces an earlier one.
constexpr auto kClassRuns = std::to_array<ClassRun>({
    {kOn9, 0, 0, Issued::kScalarMemory},
    {kOn9, 16, 16, Issued::kScalarMemory},
    {kOn9, 1, 1, Issued::kScalar},
    {kOn9, 17, 17, Issued::kScalar},
    {kOn9, 2, 4, Issued::kVectorMemory},
    {kOn9, 14, 14, Issued::kVectorMemory},
    {kOn9, 5, 5, Issued::kVector},
    {kOn9, 18, 18, Issued::kVector},
    {kOn9, 28, 28, Issued::kVector},
    {kOn9, 6, 6, Issued::kLds},
    {kOn9, 7, 7, Issued::kJump},
    {kOn9, 12, 12, Issued::kBranchTaken},
    {kOn9, 13, 13, Issued::kBranchNotTaken},
    {kOn9, 15, 15, Issued::kMessage},

    {kOnRdna, 0, 0, Issued::kScalar},
    {kOnRdna, 1, 2, Issued::kScalarMemory},
    {kOnRdna, 3, 3, Issued::kBranchTaken},
    {kOnRdna, 4, 4, Issued::kBranchNotTaken},
    {kOnRdna, 5, 5, Issued::kJump},
    {kOnRdna, 7, 7, Issued::kScalar},
    {kOnRdna, 9, 9, Issued::kMessage},
    {kOnRdna, 10, 18, Issued::kVector},
    {kOnRdna, 11, 11, Issued::kVector, 4},
    {kOnRdna, 13, 14, Issued::kVector, 2, 2},
    {kOn10 | kOn12, 15, 15, Issued::kVector, 16},
    {kOnRdna, 19, 19, Issued::kBarrier},
    {kOn10, 30, 34, Issued::kVectorMemory, 1, 1},
    {kOn10, 35, 35, Issued::kVectorMemory},
    {kOn10, 36, 40, Issued::kVectorMemory, 1, 1},
    {kOn11 | kOn12, 28, 32, Issued::kVectorMemory, 2, 1},
    {kOn11 | kOn12, 33, 34, Issued::kVectorMemory, 1, 1},
    {kOn11 | kOn12, 35, 40, Issued::kVectorMemory, 1, 1},
    {kOnRdna, 41, 41, Issued::kLds},
    {kOnRdna, 42, 46, Issued::kLds, 1, 1},
    {kOnRdna, 47, 48, Issued::kVectorMemory, 1, 1},
    {kOnRdna, 49, 54, Issued::kVectorMemory, 1, 1},
    {kOnRdna, 55, 66, Issued::kVectorMemory, 1, 1},
    {kOnRdna, 68, 71, Issued::kVectorMemory, 1, 1},
    {kOnRdna, 72, 78, Issued::kVectorMemory, 2, 1},
    {kOnRdna, 103, 104, Issued::kVectorMemory, 8, 1},
    {kOnRdna, 105, 106, Issued::kVectorMemory, 11, 1},
    {kOnRdna, 110, 111, Issued::kLds},
    {kOn10 | kOn11, 112, 113, Issued::kScalar},
    {kOn11 | kOn12, 114, 114, Issued::kScalar},
    {kOn11 | kOn12, 115, 116, Issued::kVector, 1, 1},
    {kOn11 | kOn12, 118, 118, Issued::kLds, 6},
    {kOn12, 121, 121, Issued::kLds, 10},
    {kOn12, 122, 122, Issued::kMessage},
    {kOn12, 135, 137, Issued::kScalar},
    {kOn12, 138, 138, Issued::kMessage},
    {kOn12, 140, 141, Issued::kVector, 8, 8},
    {kOn12, 142, 143, Issued::kVector, 32, 32},
    {kOn12, 146, 147, Issued::kVector},
    {kOn12, 150, 151, Issued::kScalarMemory},
    {kOn12, 152, 152, Issued::kScalar, 3},
    {kOn12, 153, 153, Issued::kVector},
    {kOn12, 155, 156, Issued::kScalar, 2, 3},
    {kOn12, 222, 255, Issued::kVectorMemory, 1, 1},
});

}  // namespace

TokenClasses token_classes(Generation generation, uint64_t header) {
  TokenClasses classes{};
  for (const ClassRun& run : kClassRuns) {
    for (unsigned number = run.first; bit(run.generations, static_cast<unsigned>(generation)) && number <= run.last;
         ++number)
      classes[number] = {run.kind, static_cast<uint16_t>(run.cycles + run.step * (number - run.first))};
  }
  const unsigned rate = bits(header, generation == Generation::kGfx10 ? 31 : 30, 28);
  const auto slow_down = [&](std::initializer_list<unsigned> numbers) {
    for (const unsigned number : numbers) classes[number].cycles <<= std::clamp(rate, 1U, 8U) - 1;
  };
  if (generation == Generation::kGfx10) slow_down({12, 13, 14, 15, 16, 17});
  if (generation == Generation::kGfx11) slow_down({10, 15});
  if (generation == Generation::kGfx12) {
    slow_down({146, 147});
    classes[147].cycles <<= bits(header, 35, 33);
  }
  return classes;
}

}  // namespace rackgauge::rgp
