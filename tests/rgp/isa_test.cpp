#include "capture/isa.h"

#include <gtest/gtest.h>

#include "base/environment.h"
#include "base/input_file.h"
#include "rackgauge/rgp.h"
#include "rgp/isa/instruction.h"
#include "rgp/isa/token_classes.h"

namespace rackgauge::rgp {
namespace {

constexpr uint8_t counter_bit(Counter counter) { return 1U << counter; }

TEST(Behaviour, AccessesJoinTheCountersOfTheirGeneration) {
  const auto counters = [](std::string_view text) {
    std::vector<unsigned> masks;
    for (const Generation generation : {Generation::kGfx9, Generation::kGfx11, Generation::kGfx12})
      masks.push_back(behaviour_of(text, generation).counters);
    return masks;
  };
  const unsigned load = counter_bit(kLoadCounter);
  const unsigned store = counter_bit(kStoreCounter);
  const unsigned lds = counter_bit(kLdsCounter);
  EXPECT_EQ(counters("global_store_b32 v0, v1, s[0:1]"), (std::vector{load, store, store}));
  EXPECT_EQ(counters("global_atomic_add v0, v1, off"), (std::vector{load, store, store}));
  EXPECT_EQ(counters("global_atomic_add v2, v0, v1, off glc"), (std::vector{load, load, load}));
  EXPECT_EQ(counters("flat_load_b32 v0, v[0:1]"), (std::vector{load | lds, load | lds, load | lds}));
  EXPECT_EQ(counters("s_load_b32 s0, s[0:1], 0x0"), (std::vector<unsigned>{lds, lds, counter_bit(kScalarCounter)}));
  EXPECT_EQ(counters("image_sample v0, v0"), (std::vector<unsigned>{load, load, counter_bit(kSampleCounter)}));
}

TEST(Behaviour, AWaitHasAThresholdForEachCounterThatItNames) {
  using Thresholds = std::map<unsigned, unsigned>;
  const auto thresholds = [](std::string_view text) {
    const Behaviour wait = behaviour_of(text, Generation::kGfx12);
    Thresholds named;
    for (unsigned counter = 0; counter < kCounters; ++counter) {
      if (bit(wait.counters, counter)) named[counter] = wait.thresholds[counter];
    }
    return named;
  };
  EXPECT_EQ(thresholds("s_waitcnt vmcnt(12) expcnt(0) lgkmcnt(3)"), (Thresholds{{kLoadCounter, 12}, {kLdsCounter, 3}}));
  EXPECT_EQ(thresholds("s_waitcnt_vscnt null, 0x11"), (Thresholds{{kStoreCounter, 17}}));
  EXPECT_EQ(thresholds("s_wait_storecnt_dscnt 0x205"), (Thresholds{{kStoreCounter, 2}, {kLdsCounter, 5}}));
  EXPECT_EQ(thresholds("s_wait_kmcnt 0x0"), (Thresholds{{kScalarCounter, 0}}));
  EXPECT_EQ(thresholds("s_wait_idle"), Thresholds());
}

TEST(Behaviour, OnlyRdnaPassesOverAVectorInstruction) {
  EXPECT_TRUE(behaviour_of("v_mov_b32_e32 v0, 0", Generation::kGfx10).takes(Issued::kImmediate));
  EXPECT_FALSE(behaviour_of("v_mov_b32_e32 v0, 0", Generation::kGfx9).takes(Issued::kImmediate));
  EXPECT_FALSE(behaviour_of("s_mov_b32 s0, 0", Generation::kGfx10).takes(Issued::kImmediate));
}

TEST(TokenClasses, Gfx12sCyclesAreThoseOfAmdsDecoder) {
  // The header of a gfx1201, whose double precision takes 32 cycles.
  const TokenClasses classes = token_classes(Generation::kGfx12, 0x0913'1008'6870'0211);
  const std::map<unsigned, unsigned> expected = {
      {11, 4}, {13, 2}, {14, 4},  {15, 16},  {116, 2},  {28, 2},   {32, 6},   {34, 2},  {35, 1},  {40, 6}, {46, 5},
      {48, 2}, {54, 6}, {140, 8}, {141, 16}, {142, 32}, {143, 64}, {146, 32}, {152, 3}, {155, 2}, {156, 5}};
  for (const auto& [number, cycles] : expected) EXPECT_EQ(classes[number].cycles, cycles) << number;
  for (const unsigned of_other_simd : {80, 89, 119, 120, 188, 221})
    EXPECT_EQ(classes[of_other_simd].kind, Issued::kNothing);
}

TEST(Reader, GivesTheFiguresOfTheCommand) {
  const std::string path = fmt::format("{}/rgp/files/rgptool_gfx1100_gemm3.rgp", environment("RACKGAUGE_CORPUS"));
  if (!std::filesystem::exists(path) || capture::check_disassembler().state != CheckResult::State::kOk)
    GTEST_SKIP() << "it needs the corpus and libLLVM";
  const InstructionProfile library = Reader(path).instructions();
  RgpIsaResult command;
  Observer unseen;
  capture::profile_instructions({.files = {path}}, command, unseen);
  const auto figures = [](const auto& kernels) {
    std::vector<std::string> rows;
    for (const auto& kernel : kernels) {
      for (const auto& line : kernel.lines) {
        rows.push_back(fmt::format("{} {} {} {} {} {} {} {}", kernel.name, kernel.traced_waves, line.address, line.text,
                                   line.hits, line.latency_cycles, line.stall_cycles, line.idle_cycles));
      }
    }
    return rows;
  };
  EXPECT_EQ(figures(library.kernels), figures(command.kernels));

  // The GPU counted 8,536 vector instructions in the third kernel's 8 waves.
  uint64_t vector_hits = 0;
  for (const InstructionLine& line : library.kernels.at(2).lines)
    vector_hits += line.text.starts_with("v_") ? line.hits : 0;
  EXPECT_EQ(vector_hits * 8, 8536 * library.kernels[2].traced_waves);
}

}  // namespace
}  // namespace rackgauge::rgp
