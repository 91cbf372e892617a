#include <cstring>

#include "transport/content.h"
#include "transport/rdma/endpoints.h"
#include "transport/rdma/window.h"

namespace rackgauge::rdma {
namespace {

template <bool kVerify>
class OneWayInitiator final : public QueueEnd<Initiator> {
 public:
  OneWayInitiator(Queues& on_queues, const Traffic& traffic)
      : QueueEnd(on_queues, traffic),
        signal_every_(kVerify ? 1 : traffic.signal_every),
        kind_(kVerify && shape.verb == Verb::kWrite ? Ticket::Kind::kWritten : Ticket::Kind::kOperation),
        window_(shape),
        turns_(shape.lanes) {}

  uint32_t post(uint64_t first, uint32_t count) override {
    count = std::min(count, window_.room_from(first));
    if (shape.lanes > 1 || kVerify) return spread(first, count);
    if (count > 0) post_on(0, first, count);
    return count;
  }

  Reaped reap(std::span<Completion> batch) override {
    uint32_t completions = 0;
    const uint32_t polled = queues.poll<false>(
        [&](const Ticket& ticket) {
          const uint64_t first = window_.number_of(ticket);
          if (kVerify && !is_verified(ticket.kind, ticket.lane, first)) return;
          window_.retire(first, ticket.count);
          append(batch.data(), completions, first, ticket.count);
        },
        [](uint32_t, uint64_t, uint32_t) {});
    return {completions, progress(polled > 0)};
  }

 private:
  // Lanes take turns, each with its share of what is due, and full ones are passed over.
  [[gnu::noinline]] uint32_t spread(uint64_t first, uint32_t count) {
    const uint32_t share = kVerify ? 1 : std::max(signal_every_, count / shape.lanes);
    uint32_t taken = 0;
    for (uint32_t full = 0; taken < count && full < shape.lanes; lane_ = (lane_ + 1) % shape.lanes) {
      const uint32_t run = std::min({count - taken, share, queues.room(lane_)});
      if (kVerify) prepare_for_verifying(first + taken);
      if (run > 0) post_on(lane_, first + taken, run);
      taken += run;
      full = run > 0 ? 0 : full + 1;
    }
    return taken;
  }

  void post_on(uint32_t lane, uint64_t first, uint32_t count) {
    queues.post(message,
                {{kind_, lane, 0, first}, std::exchange(turns_[lane], turns_[lane] + count), count, signal_every_});
  }

  void prepare_for_verifying(uint64_t op) {
    const uint32_t offset = message.offset_of(op / shape.lanes);
    fill_content(Content::kPattern, op * size, bytes_at(lane_, offset));
    std::memset(bytes_at(lane_, shape.area_bytes + offset).data(), 0xff, size);
  }

  // A write is first read back, and a send is checked by its receiver.
  [[gnu::noinline]] bool is_verified(Ticket::Kind kind, uint32_t lane, uint64_t op) {
    const uint64_t turn = op / shape.lanes;
    const uint32_t offset = message.offset_of(turn);
    const std::span<const std::byte> landed = bytes_at(lane, shape.area_bytes + offset);
    if (kind == Ticket::Kind::kWritten) {
      Message read_back = message;
      read_back.verb = Verb::kRead;
      read_back.local_area = shape.area_bytes;
      queues.post(read_back, {{Ticket::Kind::kOperation, lane, 0, op}, turn, 1});
      return false;
    }
    std::optional<Mismatch> mismatch;
    if (shape.verb == Verb::kWrite) {
      mismatch = find_mismatch(Content::kPattern, op * size, landed);
    } else if (shape.verb == Verb::kRead) {
      mismatch = find_mismatch(Content::kPattern, offset, landed);
    } else if (shape.verb != Verb::kSend) {
      mismatch = find_mismatch(Content::kCounter, message.lap_of(turn) * kAtomicSize, landed);
    }
    if (mismatch) fail(verify_error(op, mismatch->offset, mismatch->found, mismatch->expected));
    return true;
  }

  const uint32_t signal_every_;
  const Ticket::Kind kind_;
  Window window_;
  std::vector<uint64_t> turns_;
  uint32_t lane_ = 0;
};

}  // namespace

std::unique_ptr<Initiator> make_one_way_initiator(Queues& queues, const Traffic& traffic) {
  if (queues.shape().verify) return std::make_unique<OneWayInitiator<true>>(queues, traffic);
  return std::make_unique<OneWayInitiator<false>>(queues, traffic);
}

}  // namespace rackgauge::rdma
