// An echo by plain writes, as write-latency benchmarks do it. The last byte of a message counts the messages,
// and adapters place it last unless they are allowed to reorder.
#include <atomic>

#include "transport/content.h"
#include "transport/rdma/endpoints.h"

namespace rackgauge::rdma {
namespace {

template <typename Interface>
class WatchingEnd : public QueueEnd<Interface> {
 public:
  WatchingEnd(Queues& on_queues, const StepParams& traffic)
      : QueueEnd<Interface>(on_queues, traffic),
        out_(this->bytes_at(0, 0)),
        in_(this->bytes_at(0, this->shape.area_bytes)) {
    in_.back() = std::byte{0};
  }

 protected:
  bool give() {
    if (this->queues.room(0) == 0) return false;
    if (this->shape.verify) fill_content(Content::kPattern, given * this->size, out_);
    out_.back() = mark_of(given++);
    this->queues.post(this->message, {{Ticket::Kind::kCarrier, 0}, 0, 1});
    return true;
  }

  bool take() {
    if (this->queues.room(0) < this->shape.send_depth) {
      this->queues.poll([](const Ticket&) {}, [](uint32_t, uint64_t, uint32_t) {});
    }
    if (std::atomic_ref(in_.back()).load(std::memory_order_acquire) != mark_of(taken)) return false;
    if (this->shape.verify) {
      const auto corruption =
          check_content(Content::kPattern, taken * this->size, in_.first(this->size - 1), this->size);
      if (corruption) this->fail(*corruption);
    }
    ++taken;
    return true;
  }

  uint64_t given = 0;
  uint64_t taken = 0;

 private:
  static std::byte mark_of(uint64_t op) { return static_cast<std::byte>(op % 255 + 1); }

  std::span<std::byte> out_;
  std::span<std::byte> in_;
};

class WatchingInitiator final : public WatchingEnd<Initiator> {
 public:
  using WatchingEnd::WatchingEnd;

  uint32_t post(uint64_t /*first*/, uint32_t /*count*/) override { return give() ? 1 : 0; }

  Reaped reap(std::span<Completion> batch) override {
    const bool answered = take();
    batch[0] = {.first = taken - 1, .count = 1};
    return {answered ? 1U : 0U, progress(answered)};
  }
};

class WatchingResponder final : public WatchingEnd<Responder> {
 public:
  using WatchingEnd::WatchingEnd;

  Progress serve() override {
    take();
    return progress(given < taken && give());
  }

  uint64_t served() const override { return taken; }
};

}  // namespace

std::unique_ptr<Initiator> make_watching_initiator(Queues& queues, const StepParams& traffic) {
  return std::make_unique<WatchingInitiator>(queues, traffic);
}

std::unique_ptr<Responder> make_watching_responder(Queues& queues, const StepParams& traffic) {
  return std::make_unique<WatchingResponder>(queues, traffic);
}

}  // namespace rackgauge::rdma
