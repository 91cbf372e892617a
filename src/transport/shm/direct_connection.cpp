
#include <atomic>

#include "transport/content.h"
#include "transport/shm/shm.h"

namespace rackgauge::shm {
namespace {

// A post is over only when its copies are, so a long chain of large ones would overrun the window.
constexpr uint64_t kBytesPerPost = 64 * kKiB;

class DirectInitiator final : public Initiator {
 public:
  DirectInitiator(std::span<std::byte> local, std::span<std::byte> remote, const LinkSpec& spec)
      : local_(local),
        remote_(remote),
        op_(spec.op),
        verify_(spec.verify),
        ops_per_post_(std::max<uint64_t>(kBytesPerPost / local.size(), 1)) {}

  uint32_t post(uint64_t first, uint32_t count) override {
    count = std::min(count, ops_per_post_);
    for (uint64_t number = first; number < first + count; ++number) {
      access(number);
      // Keeps the compiler from merging copies that repeat.
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    // A write is complete when other cores can see it, not while it waits in the store buffer.
    if (op_ == Op::kWrite) finish_earlier_stores();
    posted_ += count;
    return count;
  }

  Reaped reap(std::span<Completion> batch) override {
    if (fault()) return {0, Progress::kFailed};
    if (reaped_ == posted_) return {0, Progress::kIdle};
    batch[0] = {.first = reaped_, .count = static_cast<uint32_t>(posted_ - reaped_)};
    reaped_ = posted_;
    return {1, Progress::kMoved};
  }

  void wait(Nanos /*limit*/) override {}

 private:
  void access(uint64_t number) {
    const uint64_t size = local_.size();
    if (op_ == Op::kWrite) {
      if (verify_) fill_content(Content::kPattern, number * size, local_);
      std::memcpy(remote_.data(), local_.data(), size);
      if (verify_) check(number, number * size, remote_);
    } else if (op_ == Op::kRead) {
      std::memcpy(local_.data(), remote_.data(), size);
      if (verify_) check(number, 0, local_);
    } else {
      const uint64_t old_value = apply_atomic(number);
      if (verify_ && old_value != number) fail(verify_error(number, 0, old_value, number));
    }
  }

  // With both atomics, operation n finds n and leaves n + 1.
  uint64_t apply_atomic(uint64_t number) const {
    const std::atomic_ref word(*reinterpret_cast<uint64_t*>(remote_.data()));
    if (op_ == Op::kFetchAndAdd) return word.fetch_add(1);
    uint64_t found = number;
    word.compare_exchange_strong(found, number + 1);
    return found;
  }

  void check(uint64_t number, uint64_t position, std::span<const std::byte> bytes) {
    if (const auto mismatch = find_mismatch(Content::kPattern, position, bytes)) {
      fail(verify_error(number, mismatch->offset, mismatch->found, mismatch->expected));
    }
  }

  std::span<std::byte> local_;
  std::span<std::byte> remote_;
  Op op_;
  bool verify_;
  uint32_t ops_per_post_;
  uint64_t posted_ = 0;
  uint64_t reaped_ = 0;
};

class DirectConnection final : public Connection {
 public:
  DirectConnection(const LinkSpec& spec, Role role, Peer& peer)
      : spec_(spec),
        local_(spec.allocate({role == Role::kInitiator ? spec.max_size : 1})),
        remote_(share_segment(spec.max_size, role, peer)) {
    fill_content(Content::kPattern, 0, role == Role::kInitiator ? local_->bytes() : remote_.bytes());
  }

  std::unique_ptr<Responder> respond(const StepParams& /*step*/) override {
    if (is_atomic(spec_.op)) *remote_.as<uint64_t>() = 0;
    return nullptr;
  }

  std::unique_ptr<Initiator> initiate(const StepParams& step) override {
    return std::make_unique<DirectInitiator>(local_->bytes().first(step.size), remote_.bytes().first(step.size), spec_);
  }

 private:
  LinkSpec spec_;
  std::unique_ptr<memory::Buffer> local_;
  Mapping remote_;
};

}  // namespace

std::unique_ptr<Connection> connect_for_direct_access(const LinkSpec& spec, Role role, Peer& peer) {
  return std::make_unique<DirectConnection>(spec, role, peer);
}

}  // namespace rackgauge::shm
