// An echo by plain RDMA writes, as in ib_write_lat. Each end polls the last byte of its buffer, which holds a count of
// the messages. An adapter writes that byte last, unless the region has relaxed ordering.
#include <atomic>

#include "transport/content.h"
#include "transport/rdma/endpoints.h"

namespace rackgauge::rdma {
namespace {

template <typename Interface>
class PollingEndpoint : public QueueEndpoint<Interface> {
 public:
  PollingEndpoint(Queues& on_queues, const StepParams& step)
      : QueueEndpoint<Interface>(on_queues, step),
        out_(this->messages.in_place(0, 0)),
        in_(this->messages.in_place(0, this->layout.area_bytes)) {
    in_.back() = std::byte{0};
  }

 protected:
  bool write_message() {
    if (this->queues.room(0) == 0) return false;
    if (this->layout.verify) fill_content(Content::kPattern, sent * this->size, out_);
    out_.back() = last_byte(sent++);
    this->queues.post(this->message, {{WrId::Purpose::kUntracked, 0}, 0, 1});
    return true;
  }

  bool poll_message() {
    if (this->queues.room(0) < this->layout.send_depth) {
      this->queues.poll([](const WrId&) {}, [](const Arrival&) {});
    }
    if (std::atomic_ref(in_.back()).load(std::memory_order_acquire) != last_byte(received)) return false;
    if (this->layout.verify) {
      const auto corruption =
          check_content(Content::kPattern, received * this->size, in_.first(this->size - 1), this->size);
      if (corruption) this->fail(*corruption);
    }
    ++received;
    return true;
  }

  uint64_t sent = 0;
  uint64_t received = 0;

 private:
  static std::byte last_byte(uint64_t op) { return static_cast<std::byte>(op % 255 + 1); }

  std::span<std::byte> out_;
  std::span<std::byte> in_;
};

class PollingInitiator final : public PollingEndpoint<Initiator> {
 public:
  using PollingEndpoint::PollingEndpoint;

  uint32_t post(uint64_t /*first*/, uint32_t /*count*/) override { return write_message() ? 1 : 0; }

  Reaped reap(std::span<Completion> batch) override {
    const bool answered = poll_message();
    batch[0] = {.first = received - 1, .count = 1};
    return {answered ? 1U : 0U, progress(answered)};
  }
};

class PollingResponder final : public PollingEndpoint<Responder> {
 public:
  using PollingEndpoint::PollingEndpoint;

  Progress serve() override {
    poll_message();
    return progress(sent < received && write_message());
  }

  uint64_t served() const override { return received; }
};

}  // namespace

std::unique_ptr<Initiator> make_polling_initiator(Queues& queues, const StepParams& step) {
  return std::make_unique<PollingInitiator>(queues, step);
}

std::unique_ptr<Responder> make_polling_responder(Queues& queues, const StepParams& step) {
  return std::make_unique<PollingResponder>(queues, step);
}

}  // namespace rackgauge::rdma
