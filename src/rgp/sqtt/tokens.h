// The tokens of every generation, as tables.
#pragma once

#include "rgp/sqtt/header.h"

namespace rackgauge::rgp {

enum Token : uint8_t {
  // These only move time on, or are counted.
  kNop,
  kTime,
  kAluExec,
  kVmemExec,
  kWaveAlloc,
  kShaderData,
  kShaderDataShort,
  kExecPopcount1,
  kExecPopcount3,
  kNewPc,
  kUtilCounter,
  kEvent,
  kEventSync,
  kPerf,
  // These issue an instruction.
  kInst,
  kValuInst,
  kImmOne,
  // These always need a closer look.
  kImmediate,
  kWaveReady,
  kIssue,
  kWaveStart,
  kWaveStartExt,
  kWaveEnd,
  kReg,
  kRegCs,
  kRegInit,
  kTimestamp,
  kMisc,
  kHeader,
  kUnknown,
};

inline constexpr auto kTokenNames = std::to_array<std::string_view>({"NOP",
                                                                     "TIME",
                                                                     "ALU_EXEC",
                                                                     "VMEM_EXEC",
                                                                     "WAVE_ALLOC",
                                                                     "SHADER_DATA",
                                                                     "SHADER_DATA_SHORT",
                                                                     "EXEC_POPCOUNT1",
                                                                     "EXEC_POPCOUNT3",
                                                                     "NEW_PC",
                                                                     "UTIL_COUNTER",
                                                                     "EVENT",
                                                                     "EVENT_SYNC",
                                                                     "PERF",
                                                                     "INST",
                                                                     "VALU_INST",
                                                                     "IMM_ONE",
                                                                     "IMMEDIATE",
                                                                     "WAVE_READY",
                                                                     "ISSUE",
                                                                     "WAVE_START",
                                                                     "WAVE_START_EXT",
                                                                     "WAVE_END",
                                                                     "REG",
                                                                     "REG_CS",
                                                                     "REG_INIT",
                                                                     "TIMESTAMP",
                                                                     "MISC",
                                                                     "HEADER",
                                                                     "UNKNOWN"});
static_assert(kTokenNames.size() == kUnknown + 1);

// Bits `high` down to `low`; by default, none.
struct Field {
  uint8_t high = 0;
  uint8_t low = 1;

  constexpr uint16_t mask() const { return (1U << (high + 1 - low)) - 1; }
};

struct RdnaToken {
  Token token;
  std::string_view pattern;  // Its low bits, the most significant first.
  uint8_t length;            // In bits.
  Field delta;
  Field instruction_class;
  uint8_t slot_at = 0;  // An instruction's wave.
};

// Each generation's rows replace those before them where their patterns overlap.
inline constexpr auto kGfx10Tokens = std::to_array<RdnaToken>({
    {kUnknown, "", 4},
    {kNop, "0000", 4},
    {kInst, "010", 20, {6, 4}, {19, 13}, 8},
    {kValuInst, "011", 12, {5, 3}, {}, 7},
    {kTime, "1000", 8, {7, 4}},
    {kReg, "1001", 64, {6, 4}},
    {kImmOne, "1101", 12, {6, 4}, {}, 7},
    {kAluExec, "1110", 8, {5, 4}},
    {kVmemExec, "1111", 8, {5, 4}},
    {kImmediate, "00100", 24, {7, 5}},
    {kWaveReady, "10100", 24, {7, 5}},
    {kWaveStart, "01100", 32, {6, 5}},
    {kWaveStartExt, "11100", 48, {6, 5}},
    {kWaveAlloc, "00101", 20, {7, 5}},
    {kWaveEnd, "10101", 20, {7, 5}},
    {kShaderData, "00110", 52, {7, 5}},
    {kShaderDataShort, "10110", 28, {7, 5}},
    {kTimestamp, "0000001", 64},
    {kHeader, "0010001", 64},
    {kNewPc, "0100001", 64, {10, 8}},
    {kUtilCounter, "0110001", 64, {8, 7}},
    {kMisc, "1010001", 24, {15, 7}},
    {kRegInit, "1110001", 64, {9, 7}},
    {kEvent, "01100001", 24, {10, 8}},
    {kEventSync, "11100001", 32, {10, 8}},
});

inline constexpr auto kGfx11Changes = std::to_array<RdnaToken>({
    {kTimestamp, "0000001", 48},
    {kUtilCounter, "0110001", 48, {8, 7}},
});

inline constexpr auto kGfx12Changes = std::to_array<RdnaToken>({
    {kInst, "010", 20, {5, 3}, {19, 12}, 7},
    {kWaveStartExt, "11100", 40, {6, 5}},
    {kWaveAlloc, "00101", 24, {7, 5}},
    {kUnknown, "0110", 4},
    {kShaderData, "0000110", 56, {9, 7}},
    {kShaderDataShort, "1000110", 32, {9, 7}},
    {kExecPopcount1, "1100110", 24, {9, 7}},
    {kExecPopcount3, "010110", 48, {8, 6}},
    {kTimestamp, "0000001", 64},
    {kNewPc, "0100001", 72, {10, 8}},
});

Token rdna_token(Generation generation, uint8_t low_byte);

struct Gfx9Token {
  Token token;
  uint8_t bytes;
};

// By their low four bits.
inline constexpr std::array<Gfx9Token, 16> kGfx9Tokens = {{{kMisc, 2},
                                                           {kTimestamp, 8},
                                                           {kReg, 8},
                                                           {kWaveStart, 4},
                                                           {kWaveAlloc, 2},
                                                           {kRegCs, 6},
                                                           {kWaveEnd, 2},
                                                           {kEvent, 2},
                                                           {kEvent, 2},
                                                           {kEvent, 2},
                                                           {kInst, 2},
                                                           {kNewPc, 8},
                                                           {kShaderData, 6},
                                                           {kIssue, 4},
                                                           {kPerf, 8},
                                                           {kRegCs, 6}}};

}  // namespace rackgauge::rgp
