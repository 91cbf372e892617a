// Turns gfx9's and CDNA's instruction tokens into steps with times, by the rules of AMD's open decoder. An ISSUE token
// opens a step, and the wave's next INST token gives the oldest open one its class and its end.
#pragma once

#include "rgp/isa/token_classes.h"
#include "rgp/isa/traced_unit.h"

namespace rackgauge::rgp {

class Gfx9Timing {
 public:
  explicit Gfx9Timing(TracedUnit& unit) : unit_(unit) {}

  void start_wave(Cycle now, WaveSlot location, uint32_t owner) {
    if (const std::optional<unsigned> slot = unit_.start_wave(now, location, owner)) slots_[*slot] = {};
  }

  // Slots are numbered by TracedUnit::gfx9_slot().
  // A slot's state in an ISSUE token: 1 stalled, 2 issued an instruction, 3 issued an immediate one.
  void issue_state(Cycle now, unsigned slot, unsigned state) {
    if (state == 1) return void(slots_[slot].stalled_since = now);
    state == 2 ? issue(now, slot) : immediate(now, slot);
  }
  void instruction(Cycle now, unsigned slot, unsigned number);
  void new_pc(unsigned slot, uint64_t address);

 private:
  static constexpr Cycle kNotStalled = ~Cycle{0};
  static constexpr size_t kReplayable = 17;

  // Steps are numbered from the wave's first.
  struct Slot {
    Cycle stalled_since = kNotStalled;
    uint64_t first_open = 0;                           // No step before it is open.
    std::array<uint64_t, kReplayable> after_latest{};  // By class: the number of its latest step plus 1, or 0.
    bool is_in_trap = false;
  };

  void issue(Cycle now, unsigned slot);
  void immediate(Cycle now, unsigned slot);
  void replay(Cycle now, unsigned slot, unsigned number);

  TracedUnit& unit_;
  // Where the SIMDs stand in their rotation of four cycles. It is moved on whenever two steps would overlap.
  unsigned phase_ = 3;
  std::array<Slot, TracedUnit::kSlots> slots_{};
};

}  // namespace rackgauge::rgp
