#include "rgp/isa/traced_unit.h"

namespace rackgauge::rgp {

TracedUnit::TracedUnit(KernelTable& kernels, size_t most_slices)
    : context_{.kernels = kernels, .slices_left = most_slices}, waves_(kSlots, WaveWalk(context_)) {}

void TracedUnit::begin(Segment& segment, Generation generation, WaveSlot unit) {
  segment_ = &segment;
  context_.generation = generation;
  unit_ = unit;
}

void TracedUnit::finish() {
  for (unsigned slot = 0; slot < kSlots; ++slot) close(slot);
}

std::optional<unsigned> TracedUnit::slot_of(WaveSlot location) const {
  if (location.array != unit_.array || location.unit != unit_.unit) return std::nullopt;
  if (context_.generation == Generation::kGfx9) return gfx9_slot(location.simd, location.slot);
  return location.simd == unit_.simd ? std::optional(location.slot) : std::nullopt;
}

// A wave is closed only when its slot is needed again, since a jump's address can come after the wave's end.
void TracedUnit::close(unsigned slot) {
  if (waves_[slot].is_unused()) return;
  std::vector<InstructionSlice> slices = waves_[slot].close();
  if (slices.empty()) return;
  WaveSlot location = unit_;
  location.slot = slot;
  if (context_.generation == Generation::kGfx9) location = WaveSlot::at(unit_.array, unit_.unit, slot / 16, slot % 16);
  segment_->instructions.push_back({location, std::move(slices)});
}

std::optional<unsigned> TracedUnit::start_wave(Cycle now, WaveSlot location, uint32_t owner) {
  const std::optional<unsigned> slot = slot_of(location);
  if (!slot) return std::nullopt;
  close(*slot);
  waves_[*slot].begin(now, owner == kNoEvent ? EngineEvent() : segment_->events[owner]);
  return slot;
}

void TracedUnit::end_wave(Cycle now, WaveSlot location) {
  if (const std::optional<unsigned> slot = slot_of(location)) waves_[*slot].end(now);
}

void TracedUnit::switch_context(WaveSlot location) {
  const std::optional<unsigned> slot = slot_of(location);
  if (!slot) return;
  if (waves_[*slot].has_ended()) close(*slot);
  waves_[*slot].stop({Obstacle::kPreempted});
}

void TracedUnit::interrupt(Obstacle why) {
  for (unsigned slot = 0; slot < kSlots; ++slot) {
    if (waves_[slot].is_unused()) continue;
    waves_[slot].has_ended() ? close(slot) : waves_[slot].stop({why});
  }
}

}  // namespace rackgauge::rgp
