// The decoder of gfx9 and CDNA, whose tokens are 2 to 8 bytes long and known by their low four bits.
#include "rgp/isa/gfx9_timing.h"
#include "rgp/sqtt/recorder.h"
#include "rgp/sqtt/tokens.h"

namespace rackgauge::rgp {
namespace {

constexpr size_t kBlock = 4096;
constexpr Cycle kCyclesPerStep = 4;
constexpr unsigned kSlotsPerSimd = 10;

enum Misc : uint64_t {
  kPassTime = 0,
  kResetTime = 1,
  kTokensLost = 2,
  kStallBegin = 4,
  kStallEnd = 5,
  kSaveContext = 6
};

// All sixteen lengths in one word, which is quicker to shift than a table is to load.
constexpr uint64_t kLengths = [] {
  uint64_t lengths = 0;
  for (size_t type = 0; type < kGfx9Tokens.size(); ++type) lengths |= uint64_t{kGfx9Tokens[type].bytes} << 4 * type;
  return lengths;
}();

constexpr size_t encoded_length(uint64_t word) { return kLengths >> 4 * bits(word, 3, 0) & 15; }
constexpr Token token_type(uint64_t word) { return kGfx9Tokens[bits(word, 3, 0)].token; }

WaveSlot wave_slot(uint64_t word) {
  return WaveSlot::at(bits(word, 5, 5), bits(word, 9, 6), bits(word, 15, 14), bits(word, 13, 10));
}

unsigned instruction_slot(uint64_t word) { return TracedUnit::gfx9_slot(bits(word, 10, 9), bits(word, 8, 5)); }

// With kFollows, it also follows the traced unit's waves.
template <bool kFollows>
class Decoder {
 public:
  Decoder(Extent& extent, Recorder& recorder, TracedUnit* unit)
      : extent_(extent), bytes_(extent.bytes()), recorder_(recorder), unit_(unit) {
    if constexpr (kFollows) timing_.emplace(*unit);
  }

  size_t run() {
    for (size_t stop = kBlock; true; stop += kBlock) {
      const size_t end = extent_.end_as_far_as(stop);
      walk(std::min(stop, end), end);
      if (stop >= end) {
        recorder_.finish(now_);
        return end;
      }
    }
  }

 private:
  void walk(size_t stop, size_t end) {
    LowBytes& low_bytes = recorder_.tokens().low_bytes[static_cast<size_t>(Generation::kGfx9)];
    const Bytes bytes = bytes_;
    size_t at = at_;
    Cycle now = now_;
    uint64_t fillers = 0;
    while (at < stop) {
      const uint64_t word = u64(bytes, at);
      // Most tokens only pass time, and come in runs. These bits are the type and kind of four of them.
      constexpr uint64_t kTypesAndKinds = 0xe00f'e00f'e00f'e00f;
      if ((word & kTypesAndKinds) == 0 && at + sizeof word <= stop) {
        constexpr uint64_t kEach = 0x0001'0001'0001'0001;
        now += kCyclesPerStep * ((word >> 4 & 0xff * kEach) * kEach >> 48);
        fillers += 4;
        at += sizeof word;
        continue;
      }
      const size_t start = at;
      at += encoded_length(word);
      if (at > end) break;
      const Token token = token_type(word);
      if (token == kMisc) {
        ++fillers;
        now += kCyclesPerStep * bits(word, 11, 4);
        if (bits(word, 15, 13) != kPassTime) now = miscellany(now, word, at);
      } else {
        ++low_bytes[word & 0xff];
        if (start != applied_timestamp_) now += kCyclesPerStep * bits(word, 4, 4);
        interpret(token, now, word);
      }
    }
    low_bytes[0] += fillers;
    at_ = at;
    now_ = now;
  }

  // Returns the time after the token.
  Cycle miscellany(Cycle now, uint64_t word, size_t next) {
    const uint64_t kind = bits(word, 15, 13);
    if (kind == kTokensLost) recorder_.lose_tokens(now);
    if (kind == kStallBegin) recorder_.begin_stall(now, kTraceStall);
    if (kind == kStallEnd) recorder_.end_stall(now, kTraceStall);
    if (kind == kSaveContext) recorder_.markers().save_context();
    if (kFollows && kind == kTokensLost) unit_->interrupt(Obstacle::kLostTokens);
    if (kFollows && kind == kSaveContext) unit_->interrupt(Obstacle::kPreempted);
    return kind == kResetTime ? time_after_reset(now, next) : now;
  }

  // A reset token does not carry the new time. A timestamp token gives it, somewhere before the next reset.
  Cycle time_after_reset(Cycle now, size_t at) {
    while (true) {
      const uint64_t word = u64(bytes_, at);
      const size_t next = at + encoded_length(word);
      if (next > extent_.end_as_far_as(next)) return now;
      if (token_type(word) == kMisc && bits(word, 15, 13) == kResetTime) return now;
      if (token_type(word) == kTimestamp) {
        if (!base_) base_ = bits(word, 63, 16) - now + kCyclesPerStep;
        applied_timestamp_ = at;
        const Cycle time = (bits(word, 63, 16) - *base_) / kCyclesPerStep * kCyclesPerStep;
        // A timestamp from before the trace began belongs to another that was joined to it.
        if (!bit(time, 63)) return time;
        base_ = bits(word, 63, 16) - now;
        return now;
      }
      at = next;
    }
  }

  void interpret(Token token, Cycle now, uint64_t word) {
    const unsigned queue = MarkerParser::queue_number(bits(word, 8, 7), bits(word, 6, 5));
    switch (token) {
      case kReg:
        return recorder_.markers().write_register(now, queue, bits(word, 31, 16), bits(word, 63, 32));
      case kRegCs:
        if (bits(word, 15, 9) == MarkerParser::kInitiator) {
          return recorder_.markers().launch(now, queue, bits(word, 47, 16) & ~MarkerParser::kWave32);
        }
        return recorder_.markers().write_compute_register(queue, bits(word, 15, 9), bits(word, 47, 16));
      case kWaveStart:
        return start_wave(now, word);
      case kWaveEnd:
        if constexpr (kFollows) unit_->end_wave(now, wave_slot(word));
        return recorder_.end_wave(now, wave_slot(word));
      case kInst:
        ++recorder_.tokens().classes[static_cast<size_t>(Generation::kGfx9)][bits(word, 15, 11)];
        if constexpr (kFollows) timing_->instruction(now, instruction_slot(word), bits(word, 15, 11));
        return;
      case kNewPc:
        if constexpr (kFollows) timing_->new_pc(instruction_slot(word), bits(word, 63, 16) << 2);
        return;
      case kIssue:
        return issue(now, word);
      default:
        return;
    }
  }

  void start_wave(Cycle now, uint64_t word) {
    // A wave token says micro-engine 0 for the queue that register writes call micro-engine 1.
    const uint32_t owner = recorder_.markers().owner_of_wave(bits(word, 18, 18) ^ 1, bits(word, 17, 16));
    recorder_.start_wave(now, wave_slot(word), owner);
    // Counts above 64 are context switches.
    if constexpr (kFollows)
      bits(word, 28, 22) > 64 ? unit_->switch_context(wave_slot(word))
                              : timing_->start_wave(now, wave_slot(word), owner);
  }

  // Two bits for each slot: 1 stalled, 2 issued an instruction, 3 issued an immediate one.
  void issue(Cycle now, uint64_t word) {
    const uint64_t first_wave = bits(word, 6, 5) * kSlotsPerSimd;
    for (uint64_t states = bits(word, 8 + 2 * kSlotsPerSimd - 1, 8); states != 0;) {
      const unsigned slot = std::countr_zero(states) / 2;
      const uint64_t state = states >> 2 * slot & 3;
      const uint64_t wave = uint64_t{1} << (first_wave + slot);
      states ^= state << 2 * slot;
      if constexpr (kFollows) timing_->issue_state(now, TracedUnit::gfx9_slot(bits(word, 6, 5), slot), state);
      if (state == 1) {
        recorder_.begin_waiting(now, wave);
      } else {
        recorder_.issue(now, wave);
        recorder_.tokens().immediates += state & 1;
      }
    }
  }

  Extent& extent_;
  Bytes bytes_;
  Recorder& recorder_;
  TracedUnit* unit_;
  std::optional<Gfx9Timing> timing_;
  size_t at_ = 0;
  Cycle now_ = 0;
  std::optional<uint64_t> base_;
  size_t applied_timestamp_ = Bytes::npos;
};

}  // namespace

size_t decode_gfx9(Extent& extent, Recorder& recorder, TracedUnit* unit) {
  return unit != nullptr ? Decoder<true>(extent, recorder, unit).run() : Decoder<false>(extent, recorder, unit).run();
}

}  // namespace rackgauge::rgp
