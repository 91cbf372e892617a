// The decoder of gfx10, gfx11 and gfx12, whose tokens are whole nibbles long and known by their low byte.

#include "rgp/isa/rdna_timing.h"
#include "rgp/sqtt/recorder.h"
#include "rgp/sqtt/tokens.h"

namespace rackgauge::rgp {
namespace {

constexpr size_t kBlock = 4096;
constexpr unsigned kTimeBias = 4;

// Tokens up to this long leave the next one's low byte in the same 64-bit load.
constexpr unsigned kLongestShortToken = 52;

struct Row {
  Token token;
  uint8_t length;
  uint8_t delta_at;
  uint8_t slot_at;
  uint16_t delta_mask;
};

// The commonest tokens, by their low nibble, which gives their kind and length. Their delta is in their low byte.
constexpr std::array<uint8_t, 6> kPlainNibbles = {0b0010, 0b0011, 0b1000, 0b1101, 0b1110, 0b1111};
// One word counts each of these kinds, and then fillers, in a field of this many bits.
constexpr unsigned kCountBits = 9;
constexpr unsigned kFillerCountAt = kCountBits * kPlainNibbles.size();
// So many bits hold too few plain tokens to overflow a field.
constexpr size_t kBitsPerCount = 8 * ((1 << kCountBits) - 2);

// By a token's low byte. The hardware pads each cycle's tokens to a whole byte, so a quarter of a busy stream's tokens
// are lone fillers. One that stands before a plain token is taken with it, since the two nibbles tell all that is
// needed.
struct Table {
  std::array<uint8_t, 256> plain_lengths;  // 0 for the others.
  std::array<uint8_t, 256> filler_bits;
  std::array<uint8_t, 256> has_class;
  std::array<uint8_t, 256> plain_deltas;  // By the byte after the filler.
  std::array<uint64_t, 256> counts;
  std::array<Row, 256> rows;
  Field instruction_class;
};

constexpr void add_rows(Table& table, std::span<const RdnaToken> tokens) {
  for (const RdnaToken& token : tokens) {
    if (token.token == kInst) table.instruction_class = token.instruction_class;
    unsigned pattern = 0;
    for (const char digit : token.pattern) pattern = 2 * pattern + (digit - '0');
    for (unsigned byte = pattern; byte < table.rows.size(); byte += 1U << token.pattern.size())
      table.rows[byte] = {token.token, token.length, token.delta.low, token.slot_at, token.delta.mask()};
  }
}

constexpr void add_plain_tokens(Table& table) {
  for (unsigned byte = 0; byte < table.rows.size(); ++byte) {
    const bool has_filler = byte % 16 == 0;
    const Row& row = table.rows[has_filler ? byte >> 4 : byte];
    for (unsigned kind = 0; kind < kPlainNibbles.size(); ++kind) {
      if (table.rows[kPlainNibbles[kind]].token != row.token) continue;
      table.filler_bits[byte] = has_filler ? 4 : 0;
      table.plain_lengths[byte] = table.filler_bits[byte] + row.length;
      table.has_class[byte] = row.token == kInst ? 1 : 0;
      table.plain_deltas[byte] = (byte >> row.delta_at & row.delta_mask) + (row.token == kTime ? kTimeBias : 0);
      table.counts[byte] = uint64_t{1} << kCountBits * kind | uint64_t{has_filler} << kFillerCountAt;
    }
  }
}

constexpr Table make_table(Generation generation) {
  Table table{};
  add_rows(table, kGfx10Tokens);
  if (generation >= Generation::kGfx11) add_rows(table, kGfx11Changes);
  if (generation >= Generation::kGfx12) add_rows(table, kGfx12Changes);
  add_plain_tokens(table);
  return table;
}

// With kFollows, it also follows the traced unit's waves.
template <Generation kGeneration, bool kFollows>
class Decoder {
 public:
  Decoder(Extent& extent, Recorder& recorder, TracedUnit* unit)
      : extent_(extent), bytes_(extent.bytes()), recorder_(recorder), unit_(unit) {
    if constexpr (kFollows) timing_.emplace(*unit, kGeneration, u64(bytes_, 0));
  }

  size_t run() {
    for (size_t stop = kBlock; true; stop += kBlock) {
      const size_t end = extent_.end_as_far_as(stop);
      // The hot loop loads without a check, so the stream's last bytes are decoded from a padded copy.
      const size_t safe = std::min({stop, end, bytes_.size() - std::min(bytes_.size(), kOverread)});
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the bounds follow, in bits.
      walk(bytes_.data(), 0, 8 * safe, 8 * end);
      if (!length_ && at_ < 8 * std::min(stop, end)) {
        std::array<char, 2 * kOverread> tail{};
        bytes_.copy(tail.data(), kOverread, safe);
        walk(tail.data(), safe, 8 * std::min(stop, end), 8 * end);
      }
      if (length_ || stop >= end) {
        recorder_.finish(now_);
        return length_.value_or(end);
      }
    }
  }

 private:
  static constexpr Table kTable = make_table(kGeneration);
  static constexpr bool kIsGfx10 = kGeneration == Generation::kGfx10;
  static constexpr bool kIsGfx12 = kGeneration == Generation::kGfx12;
  static constexpr size_t kOverread = 32;
  static constexpr size_t kRegPattern = 0b1001;
  static constexpr size_t kWaveReadyPattern = 0b10100;
  static constexpr size_t kMiscPattern = 0b1010001;
  static_assert(kTable.rows[kRegPattern].token == kReg && kTable.rows[kWaveReadyPattern].token == kWaveReady &&
                kTable.rows[kMiscPattern].token == kMisc);
  static constexpr size_t kMostInstructions = kBitsPerCount / kTable.rows[0b010].length + 2;

  // At least 60 bits, which are all that most tokens have.
  static uint64_t word_at(const char* bytes, size_t bit_offset) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + bit_offset / 8, sizeof word);
    return word >> bit_offset % 8;
  }

  // Decodes the tokens that start before bit `stop`. `bytes` are those of the trace from `first_byte` on.
  void walk(const char* bytes, size_t first_byte, size_t stop, size_t end) {
    const size_t origin = 8 * first_byte;
    while (!length_ && at_ < stop)
      walk_briefly(bytes, origin, std::min(stop, at_ + kBitsPerCount) - origin, end - origin);
  }

  // A store whose address is known late stalls the loads after it. So plain tokens are counted in a register, and
  // instructions are listed here and counted by class afterwards.
  void walk_briefly(const char* bytes, size_t origin, size_t stop, size_t end) {
    std::array<uint32_t, kMostInstructions> instructions;
    uint32_t* next_instruction = instructions.data();
    uint64_t* const low_bytes = recorder_.tokens().low_bytes[static_cast<size_t>(kGeneration)].data();
    uint64_t waiting = recorder_.waiting();
    uint64_t counts = 0;
    size_t at = at_ - origin;
    Cycle now = now_;
    size_t low_byte = word_at(bytes, at) & 0xff;
    const auto take_plain = [&](uint64_t word, size_t length) {
      const uint64_t plain = word >> kTable.filler_bits[low_byte];
      at += length;
      counts += kTable.counts[low_byte];
      now += kTable.plain_deltas[plain & 0xff];
      *next_instruction = plain;
      next_instruction += kTable.has_class[low_byte];
      low_byte = word >> length & 0xff;
      if (waiting != 0) [[unlikely]]
        waiting = issue(now, plain);
      if constexpr (kFollows) follow(kTable.rows[plain & 0xff].token, now, plain);
    };
    while (at < stop) {
      const uint64_t word = word_at(bytes, at);
      if (const size_t length = kTable.plain_lengths[low_byte]; length != 0) [[likely]] {
        if (at + length > end) [[unlikely]] {
          low_bytes[0] += kTable.filler_bits[low_byte] / 4;
          at = end;
          break;
        }
        take_plain(word, length);
        // One load holds two plain tokens, and the low byte of the next.
        const size_t second = kTable.plain_lengths[low_byte];
        if (second != 0 && at + second <= stop) [[likely]]
          take_plain(word >> length, second);
        continue;
      }
      if (low_byte % 16 == 0) {
        const size_t run = std::countr_zero(word | uint64_t{1} << kLongestShortToken) & ~3U;
        low_bytes[0] += std::min(run, end - at) / 4;
        at += run;
        low_byte = word >> run & 0xff;
        continue;
      }
      const Row& row = kTable.rows[low_byte];
      if (at + row.length > end) [[unlikely]] {
        at = end;
        break;
      }
      // The common kinds are tested by their patterns, so that their lengths and counts wait for no table.
      if (low_byte % 16 == kRegPattern) {
        pass<kRegPattern>(word, now, low_bytes);
        write_register(now, word, word_at(bytes, at + 32));
        at += kTable.rows[kRegPattern].length;
      } else if (low_byte % 32 == kWaveReadyPattern) {
        pass<kWaveReadyPattern>(word, now, low_bytes);
        waiting = ready(now, word);
        at += kTable.rows[kWaveReadyPattern].length;
        low_byte = word >> kTable.rows[kWaveReadyPattern].length & 0xff;
        continue;
      } else if (low_byte % 128 == kMiscPattern) {
        pass<kMiscPattern>(word, now, low_bytes);
        miscellany(now, word);
        waiting = recorder_.waiting();
        at += kTable.rows[kMiscPattern].length;
        low_byte = word >> kTable.rows[kMiscPattern].length & 0xff;
        continue;
      } else if (row.token == kHeader && starts_next_trace(origin + at)) {
        length_ = (origin + at) / 8;
        break;
      } else {
        ++low_bytes[low_byte];
        now += word >> row.delta_at & row.delta_mask;
        if (row.token == kTimestamp) {
          now += timestamp(now, word | word_at(bytes, at + 60) << 60);
        } else if (const size_t extra = interpret(row.token, now, word, origin + at); extra != 0) [[unlikely]] {
          at += extra + row.length;
          break;
        }
        waiting = recorder_.waiting();
        at += row.length;
      }
      low_byte = word_at(bytes, at) & 0xff;
    }
    at_ = origin + at;
    now_ = now;
    low_bytes[0] += counts >> kFillerCountAt;
    for (unsigned kind = 0; kind < kPlainNibbles.size(); ++kind)
      low_bytes[kPlainNibbles[kind]] += bits(counts >> kCountBits * kind, kCountBits - 1, 0);
    Classes& classes = recorder_.tokens().classes[static_cast<size_t>(kGeneration)];
    for (const uint32_t word : std::span(instructions.data(), next_instruction)) {
      ++classes[bits(word, kTable.instruction_class.high, kTable.instruction_class.low)];
    }
  }

  // Counts a token of a known kind, and adds its delta to the time.
  template <size_t kPattern>
  static void pass(uint64_t word, Cycle& now, uint64_t* low_bytes) {
    ++low_bytes[kPattern];
    now += word >> kTable.rows[kPattern].delta_at & kTable.rows[kPattern].delta_mask;
  }

  // Returns the waves that wait.
  uint64_t ready(Cycle now, uint64_t word) {
    recorder_.begin_waiting(now, bits(word, 23, 8));
    for (uint64_t rest = kFollows ? bits(word, 23, 8) : 0; rest != 0; rest &= rest - 1)
      timing_->ready(now, std::countr_zero(rest));
    return recorder_.waiting();
  }

  // Returns the waves that still wait.
  uint64_t issue(Cycle now, uint64_t word) {
    const unsigned slot_at = kTable.rows[word & 0xff].slot_at;
    if (slot_at != 0) recorder_.issue(now, uint64_t{1} << (word >> slot_at & 31));
    return recorder_.waiting();
  }

  void follow(Token token, Cycle now, uint64_t word) {
    constexpr unsigned kSlotAt = kTable.rows[0b010].slot_at;
    if (token == kValuInst) {
      timing_->vector_alu(now, bits(word, 11, 7), bit(word, 6));
    } else if (token == kInst) {
      timing_->instruction(now, bits(word, kSlotAt + 4, kSlotAt),
                           bits(word, kTable.instruction_class.high, kTable.instruction_class.low),
                           bit(word, kSlotAt - 1));
    } else if (token == kImmOne) {
      timing_->immediate(now, bits(word, 11, 7));
    }
  }

  void lose_tokens(Cycle now) {
    recorder_.lose_tokens(now);
    if constexpr (kFollows) unit_->interrupt(Obstacle::kLostTokens);
  }

  bool starts_next_trace(size_t at) const {
    return at != 0 && at % (8 * kStreamUnit) == 0 && read_stream_header(bytes_.substr(at / 8));
  }

  void write_register(Cycle now, uint64_t word, uint32_t value) {
    const unsigned queue = MarkerParser::queue_number(bits(word, 10, 9), bits(word, 8, 7));
    const auto number = static_cast<uint32_t>(bits(word, 31, 16));
    recorder_.markers().write_register(now, queue, number, value);
    if (!bit(word, 15)) return;
    recorder_.markers().write_compute_register(queue, number, value);
    if (number == MarkerParser::kInitiator) [[unlikely]]
      recorder_.markers().reach_launch(queue, value);
  }

  void miscellany(Cycle now, uint64_t word) {
    if (kIsGfx10 && bit(word, 16)) lose_tokens(now);
    if (bits(word, 23, 19) == 0) return;
    if (bit(word, 19)) recorder_.markers().save_context();
    if (kFollows && bit(word, 19)) unit_->interrupt(Obstacle::kPreempted);
    if (bit(word, 20)) recorder_.begin_stall(now, kTraceStall);
    if (bit(word, 21)) recorder_.end_stall(now, kTraceStall);
    if (bit(word, 22)) recorder_.begin_stall(now, kPowerStall);
    if (bit(word, 23)) recorder_.end_stall(now, kPowerStall);
  }

  // Returns the cycles that the token adds to the time.
  Cycle timestamp(Cycle now, uint64_t word) {
    constexpr unsigned kLow = kIsGfx10 ? 16 : 12;
    constexpr unsigned kHigh = kGeneration == Generation::kGfx11 ? 47 : 63;
    const uint64_t value = bits(word, kHigh, kLow);
    const bool is_delta = kIsGfx10 ? bits(word, 15, 14) == 1 : !bit(word, kIsGfx12 ? 7 : 9);
    if (is_delta) {
      if (!kIsGfx10 && bit(word, 8)) lose_tokens(now);
      return value;
    }
    if (kIsGfx10 ? bits(word, 15, 14) == 2 : !bit(word, 8)) recorder_.real_time(now, value, kHigh + 1 - kLow);
    return 0;
  }

  void start_wave(Cycle now, uint64_t word) {
    const WaveSlot location = WaveSlot::at(bits(word, 7, 7), bits(word, kIsGfx12 ? 13 : 12, 10), bits(word, 9, 8),
                                           kIsGfx12 ? bits(word, 19, 15) : bits(word, 17, 13));
    // Counts of 66 to 89 are context switches. A restored wave goes on in its slot, and is no launch.
    if (bits(word, 31, 25) >= 66 && bits(word, 31, 25) <= 89) {
      if constexpr (kFollows) unit_->switch_context(location);
      return;
    }
    constexpr unsigned kPipeAt = kIsGfx12 ? 20 : 21;
    const uint64_t micro_engine_bit = bits(word, kPipeAt + 2, kPipeAt + 2);
    const uint64_t pipe = bits(word, kPipeAt + 1, kPipeAt);
    // Only on gfx11 is it known where a wave of the graphics queue has its shader stage.
    constexpr uint64_t kComputeStage = 6;
    MarkerParser& markers = recorder_.markers();
    const uint32_t owner = kGeneration == Generation::kGfx11 && micro_engine_bit == 0
                               ? markers.owner_of_graphics_wave(bits(word, 21, 18) == kComputeStage, pipe)
                               : markers.owner_of_wave(micro_engine_bit, pipe);
    recorder_.start_wave(now, location, owner);
    if constexpr (kFollows) timing_->start_wave(now, location, owner);
  }

  void end_wave(Cycle now, uint64_t word) {
    const WaveSlot location =
        WaveSlot::at(bits(word, 8, 8), bits(word, kIsGfx12 ? 14 : 13, 11), bits(word, 10, 9), bits(word, 19, 15));
    recorder_.end_wave(now, location);
    if constexpr (kFollows) unit_->end_wave(now, location);
  }

  // Returns the bits that follow the token and belong to it.
  size_t interpret(Token token, Cycle now, uint64_t word, size_t at) {
    size_t extra = 0;
    switch (token) {
      case kWaveStartExt:
        at += kTable.rows[word & 0xff].length;
        while (kIsGfx12 && bit(u8(bytes_, (at + extra) / 8), at % 8)) extra += 8;
        [[fallthrough]];
      case kWaveStart:
        start_wave(now, word);
        break;
      case kWaveEnd:
        end_wave(now, word);
        break;
      case kImmediate:
        recorder_.tokens().immediates += std::popcount(bits(word, 23, 8));
        recorder_.issue(now, bits(word, 23, 8));
        for (uint64_t rest = kFollows ? bits(word, 23, 8) : 0; rest != 0; rest &= rest - 1)
          timing_->immediate(now, std::countr_zero(rest));
        break;
      case kNewPc:
        // gfx12's address has more bits, which the GPU does not use.
        if constexpr (kFollows)
          timing_->new_pc(now, bits(word, 15, 11), bits(u64(bytes_, at / 8 + 2) >> at % 8, 45, 0) << 2);
        break;
      case kRegInit:
        if (bits(word, 19, 18) == 2) {
          recorder_.markers().launch(now, MarkerParser::queue_number(bits(word, 17, 16), bits(word, 15, 14)),
                                     bits(word, 51, 20));
        }
        break;
      case kUnknown:
        recorder_.unknown_token(at / 8);
        if constexpr (kFollows) unit_->interrupt(Obstacle::kLostTokens);
        break;
      default:
        break;
    }
    return extra;
  }

  Extent& extent_;
  Bytes bytes_;
  Recorder& recorder_;
  TracedUnit* unit_;
  std::optional<RdnaTiming> timing_;
  size_t at_ = 0;  // In bits.
  Cycle now_ = 0;
  std::optional<size_t> length_;  // Once the trace has ended.
};

template <Generation kGeneration>
size_t decode(Extent& extent, Recorder& recorder, TracedUnit* unit) {
  return unit != nullptr ? Decoder<kGeneration, true>(extent, recorder, unit).run()
                         : Decoder<kGeneration, false>(extent, recorder, unit).run();
}

}  // namespace

Token rdna_token(Generation generation, uint8_t low_byte) {
  static constexpr std::array kRows = {make_table(Generation::kGfx10).rows, make_table(Generation::kGfx11).rows,
                                       make_table(Generation::kGfx12).rows};
  return kRows[static_cast<size_t>(generation) - static_cast<size_t>(Generation::kGfx10)][low_byte].token;
}

size_t decode_rdna(Generation generation, Extent& extent, Recorder& recorder, TracedUnit* unit) {
  if (generation == Generation::kGfx10) return decode<Generation::kGfx10>(extent, recorder, unit);
  if (generation == Generation::kGfx11) return decode<Generation::kGfx11>(extent, recorder, unit);
  return decode<Generation::kGfx12>(extent, recorder, unit);
}

}  // namespace rackgauge::rgp
