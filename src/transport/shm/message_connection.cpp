
#include <array>
#include <bit>

#include "transport/shm/ring_pipe.h"
#include "transport/shm/shm.h"
#include "transport/shm/slots.h"
#include "transport/stream/initiator.h"
#include "transport/stream/responders.h"

namespace rackgauge::shm {
namespace {

// Prefetchers work within 4 KiB, so this keeps one direction from pulling in the other's lines.
constexpr size_t kPrefetchSpan = 4 * kKiB;

struct Channel {
  alignas(kPrefetchSpan) std::array<std::byte, kMaxSlotMessage> slot;
  RingCounters counters;
  Doorbell reader;
};

// The start of the segment. The two rings follow it.
struct Header {
  Channel requests;
  Channel replies;
};

// Room for all that is in flight, yet small enough to stay in cache.
uint64_t ring_size(uint32_t depth, uint64_t size) {
  return std::clamp<uint64_t>(std::bit_ceil(2 * size * depth), 64 * kKiB, 1 * kMiB);
}

// A quarter of what is in flight keeps both ends busy; less costs more in counter traffic than it gains.
uint64_t piece_size(uint32_t depth, uint64_t size) {
  return std::clamp<uint64_t>(std::bit_ceil(size * depth) / 4, 2 * kKiB, 64 * kKiB);
}

class MessageConnection final : public Connection {
 public:
  MessageConnection(const LinkSpec& spec, Role role, Peer& peer)
      : spec_(spec),
        buffers_(spec, role),
        segment_(share_segment(sizeof(Header) + 2 * ring_size(spec.depth, spec.max_size), role, peer)),
        header_(*segment_.as<Header>()) {}

  std::unique_ptr<Responder> respond(const StepParams& step) override {
    std::ranges::fill(segment_.bytes().first(sizeof(Header)), std::byte{0});
    const Doorbells doorbells(header_.requests.reader, header_.replies.reader, spec_.may_sleep);
    if (fits_slots(step)) return make_slot_responder(slots(), doorbells, spec_, step.size);
    const RingPipe pipe(reply_ring(step), request_ring(step), doorbells);
    return stream::make_responder(pipe, buffers_, spec_, step.size);
  }

  std::unique_ptr<Initiator> initiate(const StepParams& step) override {
    const Doorbells doorbells(header_.replies.reader, header_.requests.reader, spec_.may_sleep);
    if (fits_slots(step)) return make_slot_initiator(slots(), doorbells, spec_, step.size);
    const RingPipe pipe(request_ring(step), reply_ring(step), doorbells);
    return std::make_unique<stream::StreamInitiator<RingPipe>>(pipe, buffers_, spec_, step.size);
  }

 private:
  bool fits_slots(const StepParams& step) const { return spec_.depth == 1 && step.size <= kMaxSlotMessage; }
  SlotPair slots() const { return {.request = header_.requests.slot.data(), .reply = header_.replies.slot.data()}; }

  Ring request_ring(const StepParams& step) const { return ring(header_.requests, 0, step.size); }
  Ring reply_ring(const StepParams& step) const { return ring(header_.replies, 1, step.size); }

  Ring ring(Channel& channel, size_t index, uint64_t size) const {
    const uint64_t length = ring_size(spec_.depth, size);
    return {.counters = &channel.counters,
            .bytes = segment_.bytes().subspan(sizeof(Header) + index * length, length),
            .piece_size = piece_size(spec_.depth, size),
            .bulk = size * spec_.depth > length};
  }

  LinkSpec spec_;
  stream::Buffers buffers_;
  Mapping segment_;
  Header& header_;
};

}  // namespace

std::unique_ptr<Connection> connect_for_messages(const LinkSpec& spec, Role role, Peer& peer) {
  return std::make_unique<MessageConnection>(spec, role, peer);
}

}  // namespace rackgauge::shm
