// What the decoders of all generations report to. It follows one segment at a time.
#pragma once

#include "rgp/sqtt/markers.h"

namespace rackgauge::rgp {

class Recorder {
 public:
  Recorder(TokenTally& tokens, const Retention& retention, CommandList commands)
      : tokens_(tokens), retention_(retention), markers_(commands) {}

  void begin(Segment& segment, StreamTally& tally);
  void finish(Cycle now);

  MarkerParser& markers() { return markers_; }
  TokenTally& tokens() { return tokens_; }

  // `owner` is the event that markers() gives the wave to.
  void start_wave(Cycle now, WaveSlot location, uint32_t owner) {
    const unsigned key = location.key();
    if (is_resident(key)) retire(now, key, false);
    slots_[key] = {now, owner};
    resident_[key / 64] |= uint64_t{1} << key % 64;
    if (resident_count_++ == 0) busy_since_ = now;
    tally_->peak_waves = std::max(tally_->peak_waves, resident_count_);
    ++tally_->waves;
    if (owner != kNoEvent && segment_->events[owner].waves++ == 0) segment_->events[owner].begin = now;
  }

  // An end without a start is of a wave that is older than the trace.
  void end_wave(Cycle now, WaveSlot location) {
    if (is_resident(location.key())) retire(now, location.key(), true);
  }

  // Waves of the traced unit that are ready and cannot issue, a bit for each.
  uint64_t waiting() const { return waiting_; }

  void begin_waiting(Cycle now, uint64_t waves) {
    for (uint64_t rest = waves & ~waiting_; rest != 0; rest &= rest - 1) waiting_since_[std::countr_zero(rest)] = now;
    waiting_ |= waves;
  }

  void issue(Cycle now, uint64_t waves) {
    for (uint64_t rest = waves & waiting_; rest != 0; rest &= rest - 1) {
      tokens_.stalls[kIssueStall].add(waiting_since_[std::countr_zero(rest)], now);
    }
    waiting_ &= ~waves;
  }

  void begin_stall(Cycle now, StallKind kind);
  void end_stall(Cycle now, StallKind kind);
  void real_time(Cycle now, uint64_t counter, unsigned counter_bits);
  void lose_tokens(Cycle now);
  void unknown_token(size_t offset);

 private:
  struct Slot {
    Cycle since;
    uint32_t owner;
  };

  static constexpr unsigned kSlots = 4096;

  bool is_resident(unsigned key) const { return bit(resident_[key / 64], key % 64); }

  void retire(Cycle now, unsigned key, bool complete) {
    const auto [since, owner] = slots_[key];
    // gfx9 sets its time from a counter, which can take it back a little.
    const Cycle end = std::max(now, since);
    resident_[key / 64] &= ~(uint64_t{1} << key % 64);
    if (--resident_count_ == 0) tally_->busy_cycles += std::max(end, busy_since_) - busy_since_;
    tally_->wave_cycles += end - since;
    if (!complete) ++tally_->unfinished_waves;
    if (owner != kNoEvent) {
      EngineEvent& event = segment_->events[owner];
      event.end = std::max(event.end, end);
      event.complete = event.complete && complete;
    }
    if (retention_.waves) segment_->waves.push_back({since, end, owner, WaveSlot::from_key(key), complete});
  }

  TokenTally& tokens_;
  Retention retention_;
  Segment* segment_ = nullptr;
  StreamTally* tally_ = nullptr;
  MarkerParser markers_;

  uint64_t resident_count_ = 0;
  Cycle busy_since_ = 0;
  uint64_t waiting_ = 0;
  uint64_t anchor_gap_ = 0;
  std::array<std::optional<Cycle>, kStallKinds> stalled_since_;
  std::array<Cycle, 64> waiting_since_{};
  std::array<uint64_t, kSlots / 64> resident_{};
  std::array<Slot, kSlots> slots_{};
};

class TracedUnit;

// Each decodes one trace, and returns its length in bytes. Unless `unit` is null, its waves are followed too.
size_t decode_gfx9(Extent& extent, Recorder& recorder, TracedUnit* unit);
size_t decode_rdna(Generation generation, Extent& extent, Recorder& recorder, TracedUnit* unit);

}  // namespace rackgauge::rgp
