// The result of `rgp isa`. docs/reference/rgp-isa.md describes its keys.
#pragma once

#include "result/rgp.h"

namespace rackgauge::rgp {

inline constexpr auto kWaitCauses = std::to_array<Named<WaitCause>>({{"vector-memory", WaitCause::kVectorMemory},
                                                                     {"scalar-memory", WaitCause::kScalarMemory},
                                                                     {"lds", WaitCause::kLds},
                                                                     {"barrier", WaitCause::kBarrier},
                                                                     {"unit", WaitCause::kUnit},
                                                                     {"operands", WaitCause::kOperands},
                                                                     {"launch", WaitCause::kLaunch},
                                                                     {"end", WaitCause::kEnd}});
constexpr const auto& names_of(WaitCause) { return kWaitCauses; }

}  // namespace rackgauge::rgp

namespace rackgauge {

struct RgpIsaLine {
  // "vector memory, at 0x162c"; empty if it waits for nothing.
  std::string wait_text() const;
  // A branch has its target after it: "s_branch 65533 -> 0x1610".
  std::string full_text() const;

  uint64_t address = 0;
  std::string text;
  uint64_t hits = 0;
  uint64_t latency_cycles = 0;
  uint64_t stall_cycles = 0;
  uint64_t idle_cycles = 0;
  double share = 0;  // Its latency and idle cycles, of the kernel's.
  std::optional<rgp::WaitCause> waits_for;
  std::optional<uint64_t> awaited_address;
  std::optional<uint64_t> target_address;
  std::string source;
  uint64_t code_object = 0;
  std::string function;  // Only on a function's first line.
  RACKGAUGE_FIELDS(address, text, hits, latency_cycles, stall_cycles, idle_cycles, share, waits_for, awaited_address,
                   if_set(target_address), or_null(source), code_object, if_set(function))
};

struct RgpIsaKernel {
  // Up to `count` lines that took any time, the costliest first.
  std::vector<const RgpIsaLine*> hottest(size_t count) const;

  std::string name;
  uint64_t dispatches = 0;
  uint64_t waves = 0;
  uint64_t traced_waves = 0;
  uint64_t left_out_waves = 0;
  std::optional<uint64_t> cycles;  // The latency and idle cycles of all lines. None if no wave was followed.
  std::string instruction_set;
  bool instruction_set_assumed = false;
  bool code_object_assumed = false;
  std::vector<std::string> source_only;  // The keys of its lines whose figures rest on AMD's source alone.
  std::vector<RgpIsaLine> lines;
  RACKGAUGE_FIELDS(name, dispatches, waves, traced_waves, left_out_waves, cycles, or_null(instruction_set),
                   instruction_set_assumed, code_object_assumed, source_only, lines)
};

struct RgpIsaResult : Envelope {
  static constexpr std::string_view kName = "rgp-isa";

  // The kernels of which a wave was followed, the costliest first.
  std::vector<const RgpIsaKernel*> followed_kernels() const;
  // A sentence on the figures that rest on AMD's source alone; empty if there are none.
  std::string source_only_note() const;

  std::vector<std::string> files;
  uint64_t top = 0;  // How many kernels, and lines of each, the text shows.
  std::optional<uint64_t> traced_waves;
  std::optional<uint64_t> left_out_waves;
  std::vector<RgpIsaKernel> kernels;
  std::vector<RgpProblem> problems;
  RACKGAUGE_FIELDS(inherited<Envelope>(*this), files, top, traced_waves, left_out_waves, kernels, problems)
};

}  // namespace rackgauge
