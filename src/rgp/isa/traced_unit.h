// The wave slots whose instructions a shader engine records: those of one SIMD on RDNA, and of one CU on gfx9.
#pragma once

#include "rgp/isa/wave_walk.h"

namespace rackgauge::rgp {

class TracedUnit {
 public:
  // By the bits that tokens have for them.
  static constexpr unsigned kSlots = 64;

  // It keeps up to `most_slices` instructions one by one, in Segment::instructions.
  TracedUnit(KernelTable& kernels, size_t most_slices);
  TracedUnit(const TracedUnit&) = delete;
  TracedUnit& operator=(const TracedUnit&) = delete;

  // `unit` is the traced one; its slot does not count, nor on gfx9 its SIMD.
  void begin(Segment& segment, Generation generation, WaveSlot unit);
  void finish();
  bool has_room_for_slices() const { return context_.slices_left != 0; }

  // These three pass over the waves of other units. `owner` is one of the segment's events. Returns its slot.
  std::optional<unsigned> start_wave(Cycle now, WaveSlot location, uint32_t owner);
  void end_wave(Cycle now, WaveSlot location);
  void switch_context(WaveSlot location);
  // Leaves out the waves that are running.
  void interrupt(Obstacle why);

  static constexpr unsigned gfx9_slot(uint64_t simd, uint64_t slot) { return 16 * simd + slot; }
  WaveWalk& wave(unsigned slot) { return waves_[slot]; }

 private:
  std::optional<unsigned> slot_of(WaveSlot location) const;
  void close(unsigned slot);

  WalkContext context_;
  Segment* segment_ = nullptr;
  WaveSlot unit_;
  std::vector<WaveWalk> waves_;
};

}  // namespace rackgauge::rgp
