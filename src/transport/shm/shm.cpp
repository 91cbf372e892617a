
// The shm transport, and its connection for echoes and sends: one small message at a time goes through a fixed slot per
// direction, and all else through rings.
#include "transport/shm/shm.h"

#include <bit>

#include "transport/registry.h"
#include "transport/shm/ring_pipe.h"
#include "transport/stream/initiator.h"
#include "transport/stream/responders.h"

namespace rackgauge::shm {
namespace {

constexpr uint64_t kMaxSlotMessage = 2048;
constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kWord = sizeof(uint64_t);

// A message is padded to whole words. Its body is everything before the last one.
constexpr size_t body_size(uint64_t size) { return (size - 1) / kWord * kWord; }

// A message's last word is its number, which is also the flag that it has arrived: up to 64 bytes cross in a single
// cache line. The writer's release store of the number publishes the body. Numbers start at 1.
class Slot {
 public:
  // A message of one word has no body, and the rest of its line is copied in place of one. It crosses with the number
  // anyway, and on AMD's Zen 3 the round trip measures 15% shorter with that copy than without.
  Slot(std::byte* start, size_t body_size)
      : body_(start, body_size), copied_(body_size > 0 ? body_ : std::span(start + kWord, kCacheLine - kWord)) {}

  size_t body_size() const { return body_.size(); }
  uint64_t number() const { return number_word().load(std::memory_order_acquire); }

  void put(const std::byte* body, uint64_t number) const {
    std::memcpy(copied_.data(), body, copied_.size());
    number_word().store(number, std::memory_order_release);
  }

  // Stores the number that is there already. The reader sees no change, but the line starts to move to this core.
  void claim(uint64_t number) const { number_word().store(number, std::memory_order_release); }

  void get(std::byte* body) const { std::memcpy(body, copied_.data(), copied_.size()); }

 private:
  std::atomic_ref<uint64_t> number_word() const {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(body_.data() + body_.size()));
  }

  std::span<std::byte> body_;
  std::span<std::byte> copied_;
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

  const Slot& out() const { return out_; }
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
    quick_polls_ = kQuickPolls;
    return 1;
  }

  Reaped reap(std::span<Completion> batch) override {
    Progress progress = take();
    for (int left = std::exchange(quick_polls_, 0); left > 0 && progress == Progress::kIdle; --left) {
      cpu_relax();
      progress = take();
    }
    if (progress != Progress::kMoved) return {0, progress};
    if (claims_early_) out().claim(taken());
    batch[0] = {.first = taken() - 1, .count = 1};
    return {1, progress};
  }

  // A store has to take its line from the responder's cache, which lasts longer than the engine needs to time one
  // operation and post the next. Claiming the line on each reply overlaps the two. If the post comes later, or has
  // other lines to write first, the responder's polling takes the line back and the claim only adds to the latency.
  void expect_back_to_back_posts(bool expected) override {
    claims_early_ = expected && body_.size() + kWord <= kCacheLine;
  }

 private:
  // A reply from a nearby core comes within this many polls, and a tight loop sees it sooner than the engine's. Only
  // the first reap after a post makes them, so a silent peer does not make the engine's turns longer.
  static constexpr int kQuickPolls = 8;

  int quick_polls_ = 0;
  bool claims_early_ = false;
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
    if (fits_slots(step))
      return std::make_unique<SlotResponder>(reply_slot(step), request_slot(step), doorbells, spec_.verify);
    const RingPipe pipe(reply_ring(step), request_ring(step), doorbells);
    return stream::make_responder(pipe, buffers_, spec_, step.size);
  }

  std::unique_ptr<Initiator> initiate(const StepParams& step) override {
    const Doorbells doorbells(header_.replies.reader, header_.requests.reader, spec_.may_sleep);
    if (fits_slots(step))
      return std::make_unique<SlotInitiator>(request_slot(step), reply_slot(step), doorbells, spec_.verify);
    const RingPipe pipe(request_ring(step), reply_ring(step), doorbells);
    return std::make_unique<stream::StreamInitiator<RingPipe>>(pipe, buffers_, spec_, step.size);
  }

 private:
  bool fits_slots(const StepParams& step) const { return spec_.depth == 1 && step.size <= kMaxSlotMessage; }
  Slot request_slot(const StepParams& step) const { return {header_.requests.slot.data(), body_size(step.size)}; }
  Slot reply_slot(const StepParams& step) const {
    return {header_.replies.slot.data(), spec_.op == Op::kEcho ? body_size(step.size) : 0};
  }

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

CompletionSource completion_source(const LinkSpec& spec) {
  return spec.op == Op::kEcho || spec.op == Op::kSend ? CompletionSource::kPeerWorker : CompletionSource::kDirectAccess;
}

std::unique_ptr<Connection> connect(const LinkSpec& spec, Role role, Peer* peer) {
  if (completion_source(spec) == CompletionSource::kDirectAccess) return connect_for_direct_access(spec, role, *peer);
  return std::make_unique<MessageConnection>(spec, role, *peer);
}

}  // namespace
}  // namespace rackgauge::shm

rackgauge::Transport rackgauge::shm_transport() {
  return {.name = "shm",
          .summary = "shared memory between two processes",
          .completion_source = shm::completion_source,
          .connect = shm::connect};
}
