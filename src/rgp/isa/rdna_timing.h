// Turns RDNA's instruction tokens into steps with times, by the rules of AMD's open decoder.
#pragma once

#include "rgp/isa/token_classes.h"
#include "rgp/isa/traced_unit.h"

namespace rackgauge::rgp {

class RdnaTiming {
 public:
  RdnaTiming(TracedUnit& unit, Generation generation, uint64_t header)
      : unit_(unit),
        classes_(token_classes(generation, header)),
        stretches_barriers_(generation != Generation::kGfx12) {}

  void start_wave(Cycle now, WaveSlot location, uint32_t owner) {
    if (const std::optional<unsigned> slot = unit_.start_wave(now, location, owner)) slots_[*slot] = {.since = now};
  }

  // `is_double` is set for a wave of 64 lanes that takes two passes.
  void vector_alu(Cycle now, unsigned slot, bool is_double) { issue(now, slot, Issued::kVector, is_double ? 2 : 1); }

  void instruction(Cycle now, unsigned slot, unsigned number, bool is_double) {
    const auto [kind, cycles] = classes_[number];
    if (kind == Issued::kNothing) {
      if (number == kTrap || number == kReturnFromTrap) [[unlikely]]
        trap(now, slot, number == kTrap);
    } else if (kind == Issued::kBarrier) {
      immediate(now, slot, kind);
      slots_[slot].is_at_barrier = stretches_barriers_;
    } else {
      issue(now, slot, kind, is_double ? 2 * cycles : cycles);
    }
  }

  // The wave was stalled from the end of its last instruction. So a load's latency shows on the wait for it.
  void immediate(Cycle now, unsigned slot, Issued kind = Issued::kImmediate) {
    if (!prepare(now, slot)) return;
    WaveWalk& wave = unit_.wave(slot);
    const Cycle start = wave.recent().empty() ? now : std::min(now, wave.recent().back().end());
    wave.add({start, now - start + 1, now - start, kind});
    slots_[slot].issued(now, now + 1);
  }

  // The token tells of the cycle before its own, and so may follow the instruction that it delayed.
  void ready(Cycle now, unsigned slot) {
    Slot& state = slots_[slot];
    std::vector<Step>& steps = unit_.wave(slot).recent();
    if (state.last_issue == now && !steps.empty()) {
      Step& step = steps.back();
      const Cycle stall = state.since_before < now ? 1 : 0;
      if (step.kind != Issued::kImmediate && step.kind != Issued::kBarrier)
        step = {now - stall, step.duration - step.stall + stall, stall, step.kind};
    } else if (now >= 2 && prepare(now - 2, slot)) {
      state.since = std::max(state.since, now - 1);
      state.is_ready = true;
    }
  }

  void new_pc(Cycle now, unsigned slot, uint64_t address) {
    if (prepare(now, slot)) unit_.wave(slot).add_address(address);
  }

 private:
  static constexpr unsigned kTrap = 6;
  static constexpr unsigned kReturnFromTrap = 117;

  struct Slot {
    void issued(Cycle now, Cycle free_from) {
      since_before = std::exchange(since, free_from);
      last_issue = now;
      is_ready = false;
    }

    Cycle since = 0;  // When it last issued or became ready.
    Cycle since_before = 0;
    Cycle last_issue = ~Cycle{0};
    bool is_ready = false;
    bool is_at_barrier = false;
    bool is_in_trap = false;
  };

  // Before gfx12 a barrier lasts until the wave's next token. Returns false for a token of a trap handler.
  bool prepare(Cycle now, unsigned slot) {
    Slot& state = slots_[slot];
    if (state.is_at_barrier) [[unlikely]] {
      state.is_at_barrier = false;
      if (std::vector<Step>& steps = unit_.wave(slot).recent(); !steps.empty())
        steps.back().duration = std::max(now - std::min(now, steps.back().start), steps.back().stall);
    }
    return !state.is_in_trap;
  }

  void issue(Cycle now, unsigned slot, Issued kind, Cycle cycles) {
    if (!prepare(now, slot)) return;
    Slot& state = slots_[slot];
    const Cycle stall = state.is_ready ? now - std::min(now, state.since) : 0;
    unit_.wave(slot).add({now - stall, stall + cycles, stall, kind});
    state.issued(now, now);
  }

  void trap(Cycle now, unsigned slot, bool enters) {
    prepare(now, slot);
    slots_[slot].is_in_trap = enters;
    if (!enters) unit_.wave(slot).add({now, 1, 0, Issued::kResume});
  }

  TracedUnit& unit_;
  TokenClasses classes_;
  bool stretches_barriers_;
  std::array<Slot, 32> slots_{};
};

}  // namespace rackgauge::rgp
