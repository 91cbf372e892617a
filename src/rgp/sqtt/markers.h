// Parses the SQTT markers and dispatch launches of one segment into events.
#pragma once

#include "rgp/sqtt/rocm_loads.h"
#include "rgp/sqtt/segment.h"
#include "rgp/sqtt/tally.h"

namespace rackgauge::rgp {

std::string_view barrier_reason(uint32_t reason);

class MarkerParser {
 public:
  static constexpr unsigned kQueues = 16;
  static constexpr unsigned queue_number(uint64_t micro_engine, uint64_t pipe) { return micro_engine * 4 + pipe; }

  explicit MarkerParser(CommandList list) : list_(list) {}

  void begin(Segment& segment, StreamTally& tally, size_t most_events);
  void finish(Cycle now);

  void write_register(Cycle now, unsigned queue, uint32_t number, uint32_t value) {
    if (number >> 1 == kFirstUserData >> 1) write_user_data(now, queue, number == kFirstUserData, value);
  }

  void write_compute_register(unsigned queue, uint32_t number, uint32_t value) {
    if (number >= kThreadsX && number <= kProgramHigh) queues_[queue].registers[number - kThreadsX] = value;
    if (number == kDispatchEnd) [[unlikely]]
      end_dispatch(queue);
  }

  // `initiator` is the value of the dispatch initiator, whose bit 0 makes it a launch.
  void launch(Cycle now, unsigned queue_index, uint32_t initiator);
  // Some RDNA traces show each launch twice: when the command processor issues it, and then, as a write of the
  // initiator, when this engine gets to it. Later launches can come between the two.
  void reach_launch(unsigned queue_index, uint32_t initiator);
  void save_context();
  void lose_tokens();

  // The event that a new wave belongs to, or kNoEvent. A wave tells only whether its micro-engine is odd.
  uint32_t owner_of_wave(uint64_t micro_engine_bit, uint64_t pipe) {
    Queue* queue = &queues_[queue_number(micro_engine_bit, pipe)];
    if (!queue->active) [[unlikely]] {
      queue = &queues_[queue_number(micro_engine_bit + 2, pipe)];
      if (!queue->active) queue = &queues_[latest_queue_];
    }
    return queue->running;
  }

  // As owner_of_wave(), for a wave of micro-engine 0 that tells whether it runs a compute shader.
  uint32_t owner_of_graphics_wave(bool is_compute, uint64_t pipe) {
    const Queue& queue = queues_[0];
    if (!queue.shows_launches) return owner_of_wave(0, pipe);
    return is_compute ? queue.dispatching : queue.drawing;
  }

  static constexpr uint32_t kInitiator = 0;
  static constexpr uint32_t kWave32 = 1 << 15;  // In the initiator, from gfx10 on.

 private:
  static constexpr uint32_t kFirstUserData = 0xc342;
  static constexpr uint32_t kThreadsX = 7;
  static constexpr uint32_t kProgramLow = 12;
  static constexpr uint32_t kProgramHigh = 13;
  static constexpr uint32_t kDispatchEnd = 0x7e;

  struct Queue {
    std::array<uint32_t, 6> dwords{};  // Of the marker that is arriving.
    uint32_t received = 0;
    uint32_t expected = 0;
    Cycle marker_began = 0;
    std::array<uint64_t, 2> pipelines{};                             // Graphics and compute.
    std::array<uint32_t, kProgramHigh + 1 - kThreadsX> registers{};  // Compute registers, from kThreadsX on.
    uint32_t announced = kNoEvent;  // A dispatch whose marker has come, but not its launch.
    uint32_t running = kNoEvent;    // The later of the next two.
    uint32_t dispatching = kNoEvent;
    uint32_t drawing = kNoEvent;
    uint32_t drawing_before = kNoEvent;  // For when `drawing` turns out to be a dispatch.
    uint32_t unreached = 0;              // Launches that still await reach_launch(), and where to look for the first.
    uint32_t first_unreached = 0;
    uint32_t barrier = kNoEvent;
    uint32_t command_buffer = kNoEvent;
    bool active = false;
    bool shows_launches = false;
    bool shows_reaching = false;
  };

  void write_user_data(Cycle now, unsigned queue_index, bool first_register, uint32_t value);
  void take_marker(Cycle now, unsigned queue_index);
  void take_command(unsigned queue_index);
  void take_user_event(Cycle now, unsigned queue_index);
  void set_running(unsigned queue, uint32_t event);
  void start_dispatch(unsigned queue_index, uint32_t event);
  void end_dispatch(unsigned queue_index);
  void read_registers(const Queue& queue, EngineEvent& event) const;
  void forget_started_launches(Queue& queue) const;
  uint32_t add(const EventId& id, Cycle now, bool complete);
  void close(uint32_t& event, Cycle now);

  CommandList list_;
  Segment* segment_ = nullptr;
  StreamTally* tally_ = nullptr;
  size_t most_events_ = 0;
  size_t text_bytes_ = 0;
  unsigned latest_queue_ = 0;
  std::optional<RocmLoads> rocm_;  // Once the trace has announced ROCm's protocol, which replaces the markers.
  std::array<Queue, kQueues> queues_;
  std::array<std::string, kQueues> texts_;
  std::array<std::vector<uint32_t>, kQueues> open_regions_;
};

}  // namespace rackgauge::rgp
