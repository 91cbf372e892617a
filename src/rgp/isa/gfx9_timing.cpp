#include "rgp/isa/gfx9_timing.h"

namespace rackgauge::rgp {
namespace {

constexpr Cycle kRotation = 4;
constexpr unsigned kFirstReplay = 19;
constexpr unsigned kGfx9Trap = 29;

// The class of the access that each replay repeats.
constexpr std::array<uint8_t, 6> kReplayed = {0, 16, 2, 3, 4, 14};

// How many cycles of the rotation a unit's token comes late.
constexpr unsigned token_delay(Issued kind) {
  if (kind == Issued::kScalar || kind == Issued::kScalarMemory) return 5;
  if (kind == Issued::kVector) return 2;
  return kind == Issued::kVectorMemory || kind == Issued::kJump ? 0 : 1;
}

void end_by(Step& step, Cycle time) {
  if (time >= step.end()) return;
  step.duration = std::max(time - std::min(time, step.start), kRotation);
  step.stall = std::min(step.stall, step.duration);
}

const TokenClasses kGfx9Classes = token_classes(Generation::kGfx9, 0);

}  // namespace

// Until its class comes, the step's stall is how long the wave has been stalled.
void Gfx9Timing::issue(Cycle now, unsigned slot) {
  Slot& state = slots_[slot];
  if (state.is_in_trap) return;
  const Cycle since = std::exchange(state.stalled_since, kNotStalled);
  unit_.wave(slot).add({now, 0, now - std::min(now, since)});
}

void Gfx9Timing::immediate(Cycle now, unsigned slot) {
  if (slots_[slot].is_in_trap) return;
  WaveWalk& wave = unit_.wave(slot);
  Cycle start = now;
  if (!wave.recent().empty() && wave.recent().back().kind != Issued::kNothing) {
    end_by(wave.recent().back(), now);
    start = std::min(now, wave.recent().back().end());
  }
  wave.add({start, now - start + kRotation, now - start + kRotation, Issued::kImmediate});
}

void Gfx9Timing::instruction(Cycle now, unsigned slot, unsigned number) {
  Slot& state = slots_[slot];
  WaveWalk& wave = unit_.wave(slot);
  const Issued kind = kGfx9Classes[number].kind;
  if (state.is_in_trap) [[unlikely]] {
    state.is_in_trap = kind != Issued::kJump;
    if (!state.is_in_trap) wave.add({now, kRotation, 0, Issued::kResume});
    return;
  }
  std::vector<Step>& steps = wave.recent();
  size_t open = state.first_open - std::min(state.first_open, wave.older_steps());
  while (open < steps.size() && steps[open].kind != Issued::kNothing) ++open;
  state.first_open = wave.older_steps() + open;
  if (open >= steps.size()) return;

  Step& step = steps[open];
  if (steps.size() >= 2 && step.start < steps.end()[-2].end()) ++phase_;
  if (open != 0) end_by(steps[open - 1], step.start);
  if (kind == Issued::kNothing) [[unlikely]] {
    state.is_in_trap = number == kGfx9Trap;
    replay(now, slot, number);
    steps.erase(steps.begin() + static_cast<ptrdiff_t>(open));
    return;
  }
  if (number < kReplayable) state.after_latest[number] = state.first_open + 1;
  const Cycle issued = step.start;
  const Cycle late = ((phase_ + slot / 16) % kRotation + token_delay(kind)) / kRotation * kRotation;
  const Cycle end = kRotation + std::max(now - std::min(now, late), issued);
  // A stall counts only from the end of the step before.
  const Cycle start = step.stall == 0 ? issued : std::max(issued - step.stall, open == 0 ? 0 : steps[open - 1].end());
  step = {start, std::max(end - std::min(end, start), kRotation), issued - std::min(issued, start), kind};
}

// A replay is no step. It lengthens the access that missed.
void Gfx9Timing::replay(Cycle now, unsigned slot, unsigned number) {
  if (number - kFirstReplay >= kReplayed.size()) return;
  WaveWalk& wave = unit_.wave(slot);
  const uint64_t index =
      std::exchange(slots_[slot].after_latest[kReplayed[number - kFirstReplay]], 0) - 1 - wave.older_steps();
  if (index >= wave.recent().size()) return;
  Step& access = wave.recent()[index];
  const Cycle longer = now + kRotation - std::min(now + kRotation, access.end());
  access.duration += longer;
  access.stall += longer;
}

void Gfx9Timing::new_pc(unsigned slot, uint64_t address) {
  if (!slots_[slot].is_in_trap) unit_.wave(slot).add_address(address);
}

}  // namespace rackgauge::rgp
