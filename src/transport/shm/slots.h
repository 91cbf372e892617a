// One small message at a time, through one fixed slot per direction. The message's last word is its
// number, which is also the flag that it has arrived: up to 64 bytes cross in a single cache line.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include "transport/shm/doorbell.h"
#include "transport/transport.h"

namespace rackgauge::shm {

inline constexpr uint64_t kMaxSlotMessage = 2048;

struct SlotPair {
  std::byte* request;  // Each is kMaxSlotMessage long, aligned to a cache line, and zeroed for each step.
  std::byte* reply;
};

std::unique_ptr<Initiator> make_slot_initiator(SlotPair slots, Doorbells doorbells, const LinkSpec& spec,
                                               uint64_t size);
std::unique_ptr<Responder> make_slot_responder(SlotPair slots, Doorbells doorbells, const LinkSpec& spec,
                                               uint64_t size);

}  // namespace rackgauge::shm
