#include "transport/shm/slots.h"

#include <array>
#include <cstring>

#include "transport/content.h"

namespace rackgauge::shm {
namespace {

constexpr uint64_t kWord = sizeof(uint64_t);

// A message is padded to whole words. Its body is everything before the last one.
constexpr size_t body_size(uint64_t size) { return (size - 1) / kWord * kWord; }
constexpr size_t reply_body_size(Op op, uint64_t size) { return op == Op::kEcho ? body_size(size) : 0; }

// The writer's release store of the number publishes the body. Numbers start at 1.
class Slot {
 public:
  Slot(std::byte* start, size_t body_size) : body_(start, body_size) {}

  size_t body_size() const { return body_.size(); }
  uint64_t number() const { return number_word().load(std::memory_order_acquire); }

  void put(const std::byte* body, uint64_t number) const {
    if (!body_.empty()) std::memcpy(body_.data(), body, body_.size());
    number_word().store(number, std::memory_order_release);
  }

  void get(std::byte* body) const {
    if (!body_.empty()) std::memcpy(body, body_.data(), body_.size());
  }

 private:
  std::atomic_ref<uint64_t> number_word() const {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(body_.data() + body_.size()));
  }

  std::span<std::byte> body_;
};

// What the two ends have in common: a slot to write, and a slot to watch for the next number.
template <typename Interface>
class SlotEnd : public Interface {
 public:
  SlotEnd(Slot out, Slot in, Doorbells doorbells, bool verify)
      : out_(out), in_(in), doorbells_(doorbells), verify_(verify) {}

  void wait(Nanos limit) final {
    doorbells_.sleep_unless([&] { return in_.number() != taken_; }, limit);
  }

 protected:
  Progress take() {
    const uint64_t number = in_.number();
    if (number == taken_) return Progress::kIdle;
    in_.get(received_.data());
    if (verify_ && !intact(number)) return Progress::kFailed;
    ++taken_;
    return Progress::kMoved;
  }

  void give(const std::byte* body, uint64_t number) const {
    out_.put(body, number);
    doorbells_.ring();
  }

  uint64_t taken() const { return taken_; }
  const std::byte* received() const { return received_.data(); }
  bool verify() const { return verify_; }

 private:
  [[gnu::noinline]] bool intact(uint64_t number) {
    const size_t size = in_.body_size();
    if (number != taken_ + 1) {
      this->fail(verify_error(taken_, size, number, taken_ + 1));
    } else if (const auto corruption = check_content(Content::kPattern, taken_ * size, {received(), size}, size)) {
      this->fail(*corruption);
    }
    return !this->fault();
  }

  Slot out_;
  Slot in_;
  Doorbells doorbells_;
  bool verify_;
  uint64_t taken_ = 0;
  alignas(kNoFalseSharing) std::array<std::byte, kMaxSlotMessage> received_{};
};

class SlotInitiator final : public SlotEnd<Initiator> {
 public:
  SlotInitiator(Slot out, Slot in, Doorbells doorbells, bool verify)
      : SlotEnd(out, in, doorbells, verify), body_(storage_.data(), out.body_size()) {
    fill_content(Content::kPattern, 0, body_);
  }

  uint32_t post(uint64_t first, uint32_t /*count*/) override {
    if (verify()) fill_content(Content::kPattern, first * body_.size(), body_);
    give(body_.data(), first + 1);
    return 1;
  }

  Reaped reap(std::span<Completion> batch) override {
    const Progress progress = take();
    if (progress != Progress::kMoved) return {0, progress};
    batch[0] = {.first = taken() - 1, .count = 1};
    return {1, progress};
  }

 private:
  alignas(kNoFalseSharing) std::array<std::byte, kMaxSlotMessage> storage_{};
  std::span<std::byte> body_;
};

class SlotResponder final : public SlotEnd<Responder> {
 public:
  using SlotEnd::SlotEnd;

  Progress serve() override {
    const Progress progress = take();
    if (progress == Progress::kMoved) give(received(), taken());
    return progress;
  }

  uint64_t served() const override { return taken(); }
};

}  // namespace

std::unique_ptr<Initiator> make_slot_initiator(SlotPair slots, Doorbells doorbells, const LinkSpec& spec,
                                               uint64_t size) {
  return std::make_unique<SlotInitiator>(Slot(slots.request, body_size(size)),
                                         Slot(slots.reply, reply_body_size(spec.op, size)), doorbells, spec.verify);
}

std::unique_ptr<Responder> make_slot_responder(SlotPair slots, Doorbells doorbells, const LinkSpec& spec,
                                               uint64_t size) {
  return std::make_unique<SlotResponder>(Slot(slots.reply, reply_body_size(spec.op, size)),
                                         Slot(slots.request, body_size(size)), doorbells, spec.verify);
}

}  // namespace rackgauge::shm
