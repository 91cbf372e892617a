// Parses the SQTT markers and dispatch launches of one segment into events.
#pragma once

#include "rgp/sqtt/segment.h"
#include "rgp/sqtt/tally.h"

namespace rackgauge::rgp {

// "vkCmdDispatch" is "Dispatch".
std::string_view command_name(uint32_t command);
std::string_view barrier_reason(uint32_t reason);

class MarkerParser {
 public:
  static constexpr unsigned kQueues = 16;
  static constexpr unsigned queue_number(uint64_t micro_engine, uint64_t pipe) { return micro_engine * 4 + pipe; }

  void begin(Segment& segment, StreamTally& tally, size_t most_events);
  void finish(Cycle now);

  void write_register(Cycle now, unsigned queue, uint32_t number, uint32_t value) {
    if (number >> 1 == kFirstUserData >> 1) write_user_data(now, queue, number == kFirstUserData, value);
  }

  void write_compute_register(unsigned queue, uint32_t number, uint32_t value) {
    if (number >> 1 == kProgramLow >> 1) queues_[queue].program[number & 1] = value;
  }

  void launch(Cycle now, unsigned queue_index);

  // The event that a new wave belongs to, or kNoEvent. A wave tells only whether its micro-engine is odd.
  uint32_t owner_of_wave(uint64_t micro_engine_bit, uint64_t pipe) {
    Queue* queue = &queues_[queue_number(micro_engine_bit, pipe)];
    if (!queue->active) [[unlikely]] {
      queue = &queues_[queue_number(micro_engine_bit + 2, pipe)];
      if (!queue->active) queue = &queues_[latest_queue_];
    }
    return queue->running;
  }

 private:
  static constexpr uint32_t kFirstUserData = 0xc342;
  static constexpr uint32_t kProgramLow = 12;

  struct Queue {
    std::array<uint32_t, 6> dwords{};  // Of the marker that is arriving.
    uint32_t received = 0;
    uint32_t expected = 0;
    Cycle marker_began = 0;
    std::array<uint64_t, 2> pipelines{};  // Graphics and compute.
    std::array<uint32_t, 2> program{};
    uint32_t announced = kNoEvent;  // A dispatch whose marker has come, but not its launch.
    uint32_t running = kNoEvent;
    uint32_t barrier = kNoEvent;
    uint32_t command_buffer = kNoEvent;
    bool active = false;
    bool shows_launches = false;
  };

  void write_user_data(Cycle now, unsigned queue_index, bool first_register, uint32_t value);
  void take_marker(Cycle now, unsigned queue_index);
  void take_command(unsigned queue_index);
  void take_user_event(Cycle now, unsigned queue_index);
  void set_running(unsigned queue, uint32_t event);
  uint32_t add(const EventId& id, Cycle now, bool complete);
  void close(uint32_t& event, Cycle now);

  Segment* segment_ = nullptr;
  StreamTally* tally_ = nullptr;
  size_t most_events_ = 0;
  size_t text_bytes_ = 0;
  unsigned latest_queue_ = 0;
  bool other_protocol_ = false;
  std::array<Queue, kQueues> queues_;
  std::array<std::string, kQueues> texts_;
  std::array<std::vector<uint32_t>, kQueues> open_regions_;
};

}  // namespace rackgauge::rgp
