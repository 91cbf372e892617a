#include "rgp/sqtt/tally.h"

#include "rgp/sqtt/tokens.h"

namespace rackgauge::rgp {
namespace {

struct ClassRange {
  unsigned generations;  // A bit for each.
  uint8_t first;
  uint8_t last;
  std::string_view name;
};

constexpr unsigned k9 = 1, k10 = 2, k11 = 4, k12 = 8, kRdna = k10 | k11 | k12;

constexpr auto kClasses = std::to_array<ClassRange>({
    {k9, 0, 0, "scalar_memory"},
    {k9, 16, 16, "scalar_memory"},
    {k9, 1, 1, "scalar_alu"},
    {k9, 17, 17, "scalar_alu"},
    {k9, 2, 2, "vector_load"},
    {k9, 14, 14, "vector_load"},
    {k9, 3, 4, "vector_store"},
    {k9, 5, 5, "vector_alu"},
    {k9, 18, 18, "vector_alu"},
    {k9, 28, 28, "matrix"},
    {k9, 6, 6, "lds"},
    {k9, 7, 7, "branch"},
    {k9, 12, 13, "branch"},
    {k9, 15, 15, "message"},

    {kRdna, 0, 0, "scalar_alu"},
    {k10 | k12, 7, 7, "scalar_alu"},
    {k11 | k12, 114, 114, "scalar_alu"},
    {k12, 152, 152, "scalar_alu"},
    {k12, 155, 156, "scalar_alu"},
    {kRdna, 1, 1, "scalar_memory"},
    {k10 | k12, 2, 2, "scalar_memory"},
    {kRdna, 3, 5, "branch"},
    {kRdna, 9, 9, "message"},
    {kRdna, 19, 19, "barrier"},
    {k12, 122, 122, "barrier"},
    {k12, 138, 138, "barrier"},
    {k10, 10, 18, "vector_alu"},
    {k12, 10, 10, "vector_alu"},
    {k11 | k12, 11, 15, "vector_alu"},
    {k11 | k12, 18, 18, "vector_alu"},
    {k11 | k12, 115, 115, "vector_alu"},
    {k12, 116, 116, "vector_alu"},
    {k12, 146, 146, "vector_alu"},
    {k12, 153, 153, "vector_alu"},
    {k12, 140, 143, "matrix"},
    {k10, 30, 30, "vector_load"},
    {k10, 31, 34, "vector_store"},
    {k10, 35, 35, "vector_load"},
    {k11 | k12, 28, 28, "vector_load"},
    {k11 | k12, 29, 32, "vector_store"},
    {k11 | k12, 33, 34, "vector_load"},
    {k12, 35, 35, "vector_store"},
    {kRdna, 36, 40, "vector_store"},
    {kRdna, 41, 46, "lds"},
    {kRdna, 47, 48, "vector_load"},
    {kRdna, 49, 54, "vector_store"},
    {k10, 55, 78, "image"},
    {k10, 103, 106, "ray_tracing"},
    // Issued by the neighbouring SIMD, and so not part of the mix.
    {k10, 79, 102, ""},
    {k11, 80, 102, ""},
    {k12, 80, 89, ""},
    {k12, 119, 120, ""},
    {k12, 188, 221, ""},
});

std::string_view class_name(size_t generation, size_t number) {
  for (const ClassRange& range : kClasses) {
    if (bit(range.generations, generation) && number >= range.first && number <= range.last) return range.name;
  }
  return "other";
}

void count(NamedCounts& counts, std::string_view name, uint64_t more) {
  if (more != 0 && !name.empty()) counts[name] += more;
}

}  // namespace

void TokenTally::add(const TokenTally& other) {
  for (size_t generation = 0; generation < kGenerations.size(); ++generation) {
    for (size_t index = 0; index < low_bytes[generation].size(); ++index) {
      low_bytes[generation][index] += other.low_bytes[generation][index];
      classes[generation][index] += other.classes[generation][index];
    }
  }
  immediates += other.immediates;
  for (size_t kind = 0; kind < stalls.size(); ++kind) {
    stalls[kind].count += other.stalls[kind].count;
    stalls[kind].cycles += other.stalls[kind].cycles;
  }
}

NamedCounts TokenTally::tokens() const {
  NamedCounts counts;
  for (const auto& [name, generation] : kGenerations) {
    for (unsigned byte = 0; const uint64_t seen : low_bytes[static_cast<size_t>(generation)]) {
      const Token token = generation == Generation::kGfx9 ? kGfx9Tokens[byte % 16].token : rdna_token(generation, byte);
      count(counts, kTokenNames[token], seen);
      ++byte;
    }
  }
  return counts;
}

NamedCounts TokenTally::instructions() const {
  NamedCounts by_token = tokens();
  NamedCounts counts;
  count(counts, "vector_alu", by_token[kTokenNames[kValuInst]]);
  count(counts, "immediate", by_token[kTokenNames[kImmOne]] + immediates);
  for (size_t generation = 0; generation < classes.size(); ++generation) {
    for (size_t number = 0; number < classes[generation].size(); ++number) {
      if (const uint64_t seen = classes[generation][number]) count(counts, class_name(generation, number), seen);
    }
  }
  return counts;
}

}  // namespace rackgauge::rgp
