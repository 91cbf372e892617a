// Follows one wave through its code. Tokens carry no address, so each step is given to the next instruction, and a wave
// counts only if all its steps fit and it ends on s_endpgm.
#pragma once

#include "rgp/isa/kernels.h"

namespace rackgauge::rgp {

// One instruction that a wave issued.
struct Step {
  Cycle start = 0;  // Its first attempt. It issued at start + stall.
  Cycle duration = 0;
  Cycle stall = 0;
  Issued kind = Issued::kNothing;  // On gfx9, kNothing until its class has come.

  Cycle end() const { return start + duration; }
};

// What the walks of one shader engine share.
struct WalkContext {
  KernelTable& kernels;
  Generation generation = Generation::kGfx9;
  size_t slices_left = 0;  // How many more instructions may be kept one by one.
};

class WaveWalk {
 public:
  explicit WaveWalk(WalkContext& context) : context_(context) {}

  // The slot's next wave. Until then, steps are those of a wave that began before the trace.
  void begin(Cycle now, const EngineEvent& dispatch);
  void end(Cycle now);
  bool has_ended() const { return end_.has_value(); }
  bool is_unused() const {
    return kernel_ == nullptr && steps_.empty() && !end_ && stop_->obstacle == Obstacle::kUnknownStart;
  }
  // Leaves the wave out, unless something else already does.
  void stop(Stop why);
  // Adds the wave to its kernel, or counts it as left out. Returns its slices.
  std::vector<InstructionSlice> close();

  void add(const Step& step) {
    if (steps_.size() >= walk_at_) [[unlikely]]
      walk_older_steps();
    steps_.push_back(step);
  }
  // The address after the next jump that has none yet. It may come long after the jump.
  void add_address(uint64_t address);

  // The latest steps, which later tokens may still correct. It is empty only before the first.
  std::vector<Step>& recent() { return steps_; }
  // How many came before those.
  uint64_t older_steps() const { return older_steps_; }

 private:
  static constexpr size_t kBatch = 256;
  static constexpr size_t kRing = 64;  // The hardware's counters have 6 bits.

  // The accesses that a counter still counts.
  struct AccessQueue {
    std::array<const Line*, kRing> lines{};
    uint32_t issued = 0;
    uint32_t pending = 0;
  };

  void walk_older_steps();
  void walk(size_t limit);
  size_t repeat_plain_lines(size_t at, size_t limit);
  bool must_wait(const Step& step) const;
  size_t take_step(std::span<Step> steps);
  static bool has_token(const Line& line, std::span<const Step> steps);
  void pass_without_token(Step& next);
  bool swap_neighbours(std::span<Step> steps) const;
  void jump();
  void go_to(const CodePlace& place);
  void finish();

  LineTally& count(const Line& line, const Step& step);
  void track_access(const Line& line);
  void track_wait(const Line& line, const Step& step, LineTally& tally);

  WalkContext& context_;
  Kernel* kernel_ = nullptr;
  uint64_t program_address_ = 0;
  bool is_wave64_ = false;
  std::optional<Stop> stop_ = Stop{Obstacle::kUnknownStart};
  std::optional<Cycle> end_;

  std::vector<Step> steps_;
  size_t walk_at_ = kBatch;
  uint64_t older_steps_ = 0;
  std::deque<uint64_t> addresses_;

  const Line* line_ = nullptr;  // The next to issue; null before the first.
  bool is_at_end_ = false;      // It has issued s_endpgm.
  Cycle busy_until_ = 0;
  std::array<AccessQueue, kCounters> queues_;

  std::vector<LineTally> tallies_;  // Of the lines that it ran.
  std::vector<uint32_t> places_;    // By Line::id: the place in tallies_ plus 1, or 0.
  std::vector<InstructionSlice> slices_;
};

}  // namespace rackgauge::rgp
